// What the runtime offers a netpoller. Idle workers sleep in one epoll set per runtime; a poller adds its descriptors
// to that set, hears of their events, and may have the calls of one round of tasks made together.
#pragma once

#include <plait/runtime/lowlevel/wait.hpp>
#include <plait/runtime/options.hpp>

#include <system_error>

namespace plait::lowlevel {

/// A system call that waits in a processor's batch.
struct deferred_call {
  deferred_call* next_call = nullptr;
  detail::task_record* task = nullptr;
};

/// A process has one poller, which outlives its runtimes.
class poller {
 public:
  /// `events` (epoll's bits) came for the descriptor that was watched under `token`, which may have been closed since.
  /// Runs on a worker that cannot be retaken meanwhile: it must not allocate, log, block or run users' code.
  virtual void on_event(std::uint64_t token, std::uint32_t events, wake_list& wakes) noexcept = 0;

  /// Makes every call of a list, oldest first, and stores the results. Their tasks are resumed afterwards. Runs on a
  /// worker, between tasks.
  virtual void perform(deferred_call* calls) noexcept = 0;

  /// Whether any task waits for one of its descriptors. While one may, no deadlock is reported.
  virtual bool has_waiters() noexcept { return true; }

 protected:
  ~poller() = default;
};

/// Stands for every runtime.
constexpr std::uint64_t any_runtime = UINT64_MAX;

/// Takes `fd` out of the epoll set of the runtime with that serial. Call it before closing: the kernel holds on to a
/// file while it polls it, and if that turns out to be the last hold, it closes the file only when the worker next
/// wakes. Threads: any.
void unwatch(int fd, std::uint64_t runtime) noexcept;

// The rest is for the running task, and concerns its runtime.

/// Adds `fd` to the epoll set, or changes its events and token if it is there already. `events` has `EPOLLET`,
/// and `token` is above 255.
std::error_code watch(poller& owner, int fd, std::uint32_t events, std::uint64_t token) noexcept;

/// A number, never zero, that no other runtime of this process has had. Outside a runtime, one that none has.
std::uint64_t runtime_serial() noexcept;

/// What `options::poller` or `PLAIT_POLLER` asked for, which may be `automatic`.
poller_kind requested_poller() noexcept;

/// Whether other tasks are about to run on this processor or have deferred calls, so that a call would have company.
bool batching_pays() noexcept;

/// Suspends the running task until `owner` has performed `call`; cancellation does not end that wait. It is performed
/// within a bounded number of task switches. False, with nothing done, if the thread has no processor. After true,
/// touch nothing of the task.
bool defer(poller& owner, deferred_call& call) noexcept;

}  // namespace plait::lowlevel
