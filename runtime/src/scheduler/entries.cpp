// The ways in which tasks become runnable. None may be inlined, because each reads the thread's state.
#include "scheduler/entries.hpp"

#include <plait/runtime/spawn.hpp>

#include "os/threads.hpp"
#include "task/tasks.hpp"

namespace plait {
namespace detail {
namespace {

/// What a thread remembers of its spawning.
struct submitter {
  submission_id next_id = 0;  // a multiple of `global_queue::id_block` when it has none left
  nanos last_spawn = 0;
  long sleeps = -1;
};
constinit thread_local submitter this_submitter;

/// For a thread outside the runtime: whether it has slept since its last spawn, as one does that waits for requests.
bool has_paused(scheduler& target) noexcept {
  submitter& own = this_submitter;
  // While jobs are queued, the cheaper clock will do: a pause that it misses only leaves this job in the same queue.
  const nanos now = target.global().has(task_class::ordinary) ? coarse_now() : monotonic_now();
  if (now - std::exchange(own.last_spawn, std::max(now, own.last_spawn)) < tuning::submission_pause) return false;
  const long sleeps = count_own_sleeps();
  return std::exchange(own.sleeps, sleeps) != sleeps;
}

/// A preempted thread would stop at the kernel's next tick. By then a loop of spawns can have filled tens of megabytes.
bool stop_if_preempted(worker& self) noexcept {
  if (!self.hold().was_preempted()) return false;
  if (self.can_stop() && !self.hold().is_let_run()) self.stop_computing();
  return true;
}

/// Cancels a task that is being launched while its runtime stops, or ends it and throws.
[[gnu::cold, gnu::noinline]] void cancel_or_refuse(const scheduler& target, task_record& task) {
  try {
    target.require_open();
  } catch (...) {
    end_refused_task(task);
    throw;
  }
  task.status().fetch_or(status::cancelled, std::memory_order_relaxed);
}

}  // namespace

submission_id begin_submission(scheduler& target) noexcept {
  if (target.simulated() != nullptr) return no_submission;  // they take turns by the real clock
  submission_id& next = this_submitter.next_id;
  if (next % global_queue::id_block == 0) next = target.global().reserve_ids();
  return current.submission = next++;
}

void inject_spawned(scheduler& target, task_record& task, bool is_root) noexcept {
  if (target.simulated() != nullptr) return target.inject(runnable(task), task_class::ordinary, is_root);
  const bool is_outsider = current.runtime_id != target.id();
  const bool was_blocked = !is_outsider && !stop_if_preempted(*current.self);
  // A job that was blocked begins a new submission: its own may be closed by jobs that wait for a lock which it holds.
  const bool is_first = (is_outsider && has_paused(target)) || !is_submission(current.submission) ||
                        (was_blocked && current.submission == current.self->hold().submission());
  const runnable entry(task, is_first ? begin_submission(target) : current.submission);
  // Whatever woke an outside thread is as urgent as a socket of our own.
  target.inject(entry, is_first && is_outsider ? task_class::woken : task_class::ordinary, is_root);
}

[[gnu::noinline]] scheduler& this_scheduler() {
  if (current.self == nullptr) throw_misuse("spawn was called outside a task: use runtime::spawn, or plait::run");
  return current.self->shared();
}

[[gnu::noinline]] void launch(scheduler& target, task_record& task) {
  inherit_locals(task);
  task.runtime_id().store(target.id(), std::memory_order_relaxed);
  // Release: shutdown's walk may find the record from now on.
  task.status().store(initial_status(task) | status::root | 2 * status::reference, std::memory_order_release);
  light_fence();  // pairs with the heavy one in runtime_core::visit_tasks()
  if (target.stopping()) [[unlikely]]
    cancel_or_refuse(target, task);

  note_ready(task);
  queue_spawned(task, target.id(), true);
}

[[gnu::noinline]] void requeue(resumption where) noexcept {
  task_record& task = *current.task;
  note_ready(task, ready_cause::yielded);
  worker& self = *current.self;
  scheduler& shared = self.shared();
  task.resume = where;
  // A task that has used up its time slice takes turns with the others that have.
  if (self.hold().is_long()) [[unlikely]]
    return shared.inject(runnable(task, overran), task_class::ordinary);
  const lease open(self.hold());
  const held_processor home = open.get();
  // One that has lost its processor while it was blocked has just been woken by whatever it waited for.
  if (!home) [[unlikely]]
    return shared.inject(runnable(task), task_class::woken);
  enqueuer(shared, home).push_yielded(runnable(task));
  // A lone task runs again at once, and a thief could only move it to a colder core.
  if (!home.queue().is_alone() && home->queue().size() > 1) shared.searching().wake_for(home);
}

[[gnu::noinline]] void call_next(resumption callee) noexcept {
  if (current.yield_requested.load(std::memory_order_relaxed)) [[unlikely]]
    return requeue(callee);
  current.next = callee;
}

}  // namespace detail

namespace lowlevel {

[[gnu::noinline]] void schedule(detail::task_record& task, bool next) noexcept {
  using namespace detail;
  note_ready(task);
  const std::uint16_t id = task.runtime_id().load(std::memory_order_relaxed);
  const bool queued = with_processor(id, [&](enqueuer local, held_processor /*home*/) {
    next ? local.push_next(runnable(task)) : local.push_woken_here(runnable(task));
  });
  if (queued) return;
  if (id != 0) return scheduler_of(task).inject(runnable(task), task_class::woken);
  // The record may be gone once the bit is set. Waking whatever has its address then is harmless.
  task.status().fetch_or(status::done, std::memory_order_release);
  futex_wake(&task.status_word);
}

void wake_list::schedule_all() noexcept {
  while (detail::task_record* task = pop()) schedule(*task, false);
}

}  // namespace lowlevel
}  // namespace plait
