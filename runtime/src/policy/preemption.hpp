// What becomes of a task that keeps its thread. The timer signal's handler and the monitor both decide by these.
#pragma once

#include "policy/admission.hpp"
#include "policy/turns.hpp"

namespace plait::detail {

/// The work that waits for a processor, and that no idle worker will take.
struct demand {
  bool woken = false;
  bool ordinary = false;
  bool threads = false;             // stopped ones
  bool ordinary_is_served = false;  // other processors keep taking that, so it is no reason to preempt

  constexpr bool any() const noexcept { return woken || ordinary || threads; }
};

/// A task that computes while it holds a processor.
struct computing_task {
  nanos now = 0;
  nanos time_slice = tuning::default_time_slice;
  int procs = 1;
  int preempted_threads = 0;
  bool has_spare = true;  // a thread could take the processor over
  demand waiting{};

  nanos ran = 0;                // its CPU time since its last await, as far as it is known
  bool asked = false;           // to yield
  bool overran_before = false;  // its last run ended because it was asked
  bool need_not_ask = false;    // preempt it without asking first, if woken work waits

  // Once it has been stopped, and so has a thread of its own.
  bool resumed = false;
  turn threads_turn{};
  nanos outranked_at = never;  // from when a stopped thread goes before it
};

/// What a task is taken to have run when a coarse clock first finds it, from the age of its round. Rounds are short, so
/// an old one has one task in it, unless the kernel has kept its thread waiting.
constexpr nanos presumed_run(nanos round_age, nanos time_slice) noexcept {
  return std::clamp<nanos>(round_age - 2 * tuning::maintenance_period, 0, time_slice);
}

enum class action : std::uint8_t {
  none,
  ask,                 // make it yield at its next await, and count it as long
  preempt_for_tasks,   // pass its processor to a spare
  preempt_for_thread,  // pass it to the first stopped thread
};

struct verdict {
  action what = action::none;
  nanos decide_again_in = never;
};

constexpr verdict decide_resumed(const computing_task& task) noexcept {
  nanos for_tasks = never;
  if (task.has_spare && task.waiting.ordinary) for_tasks = task.threads_turn.ends;
  if (task.has_spare && task.waiting.woken) for_tasks = task.threads_turn.ends_for_woken(task.time_slice);
  const nanos for_thread = task.waiting.threads ? task.outranked_at : never;
  if (for_tasks <= task.now) return {action::preempt_for_tasks};
  if (for_thread <= task.now) return {action::preempt_for_thread};
  const nanos due = std::min(for_tasks, for_thread);
  return {action::none, due == never ? never : due - task.now};
}

constexpr verdict decide(const computing_task& task) noexcept {
  if (!task.waiting.any()) return {};
  if (task.resumed) return decide_resumed(task);

  const bool woken = task.waiting.woken;
  const nanos patient_slice = tuning::patient_slices * task.time_slice;
  const nanos ask_after = woken ? task.time_slice : patient_slice;
  const nanos first = first_slice(task.time_slice, task.preempted_threads, task.procs);
  const bool for_tasks = task.has_spare && (woken || task.waiting.ordinary);
  const nanos preempt_after = std::max(first, woken && for_tasks ? task.time_slice : patient_slice);
  // Asking first would keep woken work waiting for another tick, and stopping the thread costs less than that.
  const bool may_preempt = task.asked || (woken && task.need_not_ask);
  if (may_preempt && task.ran >= preempt_after && (for_tasks || task.waiting.threads))
    return {for_tasks ? action::preempt_for_tasks : action::preempt_for_thread};
  if (task.asked) return {action::none, task.ran < preempt_after ? preempt_after - task.ran : never};
  if (task.ran >= ask_after || (woken && task.overran_before)) return {action::ask, tuning::quick_monitor_interval};
  return {action::none, ask_after - task.ran};
}

/// Tells a thread that keeps giving its CPU away from one that the kernel keeps waiting. On a busy machine the first
/// neither sleeps nor uses up a time slice, so it counts as blocked.
class yield_detector {
 public:
  /// `used` is the thread's CPU time since the monitor's last look.
  constexpr void note(nanos used) noexcept {
    if (used > 0) short_runs_ = used < tuning::yield_run ? std::min(short_runs_ + 1, tuning::yields_before_blocked) : 0;
  }
  constexpr bool keeps_yielding() const noexcept { return short_runs_ == tuning::yields_before_blocked; }

 private:
  int short_runs_ = 0;
};

/// A task whose thread sleeps, keeps yielding, or is in a marked call, while it holds a processor.
struct blocked_task {
  bool marked = false;
  bool waits_for_lock = false;
  bool seen_before = false;  // it was blocked at the last look too
  bool blocking_is_common = false;
  nanos age = 0;  // how long it has been seen in this run
  demand waiting{};
};

enum class remedy : std::uint8_t {
  none,
  look_again,
  run_stopped_threads,  // for a moment, and look again: one of them may hold the lock
  retake,
};

constexpr remedy decide(const blocked_task& task) noexcept {
  // A lock is usually free again within microseconds, and another task would only wait for it too.
  if (task.waits_for_lock && !task.seen_before)
    return task.waiting.threads ? remedy::run_stopped_threads : remedy::look_again;
  // An idle worker reacts sooner than the monitor's next look, and lets the monitor sleep.
  const bool wanted_soon = (task.blocking_is_common && !task.marked) || task.age >= 10 * tuning::monitor_interval;
  return task.waiting.any() || wanted_soon ? remedy::retake : remedy::none;
}

}  // namespace plait::detail
