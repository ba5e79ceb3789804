// A task whose awaits all complete at once would never give up its processor. So it has a budget each time it is
// scheduled, each await takes from that, and the task yields when none is left.
#pragma once

#include <plait/runtime/lowlevel/awaiter.hpp>

#include <algorithm>

namespace plait::lowlevel {

/// What each kind of await takes from a budget of 1,024.
namespace cost {
inline constexpr int in_memory = 1;       ///< a channel, a lock, a generator, or bytes that a buffer already holds
inline constexpr int blocking_call = 8;   ///< `blocking`, or a call on a file
inline constexpr int stream_call = 16;    ///< a call on a socket, a pipe or a layer over one
inline constexpr int foreign_await = 16;  ///< a round of another library's handlers

// A large transfer also pays by its size. Writing costs more, because what a writer queues ahead of a reader on the
// same processor falls out of the cache.
inline constexpr std::uint64_t bytes_read_per_unit = 512;
inline constexpr std::uint64_t bytes_written_per_unit = 64;
}  // namespace cost

/// Takes `units` from the running task's budget, for work that has been done. It has no effect outside a task.
inline void charge_budget(std::uint64_t units) noexcept {
  detail::this_thread().budget -= static_cast<int>(std::min<std::uint64_t>(units, detail::full_budget));
}

/// Takes `units` from the running task's budget, for an await that is about to begin. False if it must not complete at
/// once, because the budget is spent, the task has been asked to yield, or it is cancelled. Only inside a task.
[[nodiscard, gnu::always_inline]] inline bool spend_budget(int units) noexcept {
  detail::thread_context& thread = detail::this_thread();
  thread.budget -= units;
  return !thread.must_pause();
}

/// Says that what the calling thread spawns next answers a new event, and need not wait behind what it has spawned so
/// far. Suspending does the same, and so does any await of the network.
inline void end_submission() noexcept { detail::this_thread().submission = 0; }

/// Waits for a task on another core, for a few microseconds at most, while the caller's processor has nothing else to
/// do: `for (idle_spin spin; !ready() && spin.pause();) {}`. It spends the budget. Threads: any.
class idle_spin {
 public:
  /// False if the caller should park instead.
  bool pause() noexcept;

 private:
  int pauses_ = 0;
};

/// Takes `cost::foreign_await` from the budget, and yields if that or the time slice is used up. Cancellation does not
/// affect it.
class [[nodiscard]] yield_if_due : public native_awaiter {
 public:
  bool await_ready() const noexcept {
    detail::thread_context& thread = detail::this_thread();
    thread.budget -= cost::foreign_await;
    return thread.budget > 0 && !thread.yield_requested.load(std::memory_order_relaxed);
  }
  void await_suspend(task_coroutine coroutine) const noexcept { detail::requeue(coroutine); }
  void await_resume() const noexcept {}
};

}  // namespace plait::lowlevel
