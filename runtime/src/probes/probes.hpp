// What the scheduler tells the trace, the stall report and the statistics. They are implemented in diagnostics/. While
// nobody observes, a probe on a fast path is one branch. None allocates or logs.
#pragma once

#include <sys/types.h>

#include <plait/runtime/detail/context.hpp>

#include <string_view>

namespace plait::detail {

/// Negative while anybody observes, so that `note_ready` can test it together with its countdown.
[[gnu::visibility("hidden")]] extern std::atomic<int> observation;

/// How many more tasks the thread makes ready before it times the wait of one.
extern constinit thread_local int until_sample;

inline bool observed() noexcept { return observation.load(std::memory_order_relaxed) < 0; }
/// For testing it together with a task's status, whose count of references never reaches this bit.
constexpr std::uint32_t observed_bit = 1U << 31;
inline std::uint32_t observation_bits() noexcept {
  return static_cast<std::uint32_t>(observation.load(std::memory_order_relaxed));
}

enum class ready_cause : std::uint8_t { woken, yielded, call_made };

void observe_ready(task_record& task, ready_cause cause) noexcept;
void observe_run(task_record& task) noexcept;
void observe_stop(const task_record* task) noexcept;
void observe_syscall(bool entering) noexcept;

/// Before a task is queued, whether it is new, woken or yielding.
inline void note_ready(task_record& task, ready_cause cause = ready_cause::woken) noexcept {
  if ((--until_sample | observation.load(std::memory_order_relaxed)) < 0) [[unlikely]]
    observe_ready(task, cause);
}

/// Around a task's run. After it, the task may be gone, and `current.task` is null if it has ended.
inline void note_run(task_record& task) noexcept {
  if (observed()) [[unlikely]]
    observe_run(task);
}
inline void note_stop(const task_record* task) noexcept {
  if (observed()) [[unlikely]]
    observe_stop(task);
}

/// After a run during which the task was asked to yield. A run that began before the trace has no other end in it.
void note_interruption() noexcept;

/// Just inside the outermost mark of a blocking call.
inline void note_syscall(bool entering) noexcept {
  if (observed()) [[unlikely]]
    observe_syscall(entering);
}

/// For a task that is about to run, and whose status says `sampled`.
void end_sample(task_record& task) noexcept;

/// After taking tasks that another thread queued, which could otherwise seem to run before they were ready.
void note_transfer() noexcept;
void note_steal(int victim, int thief) noexcept;
void note_name(const task_record& task, std::string_view name) noexcept;
/// A branch of `when_all` that named the task has ended; or a job that ran inside another task, and may have a name.
void note_name_end(const task_record& task) noexcept;

/// A monitor calls the first at each look, and the second before it sleeps for long or ends.
void note_monitor_look() noexcept;
void note_monitor_absence() noexcept;

// These come under the lock of the `processor_pool`, and so perhaps from the monitor or the timer signal's handler.

/// A thread inside a task has lost its processor, or has been stopped without one.
void note_loss(pid_t thread, int processor, bool blocked) noexcept;
/// A thread inside a task has been given a processor.
void note_gain(pid_t thread, int processor) noexcept;

// For a worker's own thread.
void note_thread_start() noexcept;
void note_thread_end() noexcept;

}  // namespace plait::detail
