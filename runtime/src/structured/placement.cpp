// Running a task that is bound to a strand, to a thread or to the background. Such a task is queued like any other; the
// worker that takes it finds here whether it may run, and otherwise leaves it where it will be taken up again.
#include <plait/runtime/placement.hpp>

#include "scheduler/worker.hpp"
#include "task/tasks.hpp"

namespace plait::detail {

namespace {

/// True if other work waits, and the task has been left in the background queue.
bool gives_way(child_record& task, worker& self) noexcept {
  if (self.runs_background(task)) return false;
  scheduler& shared = self.shared();
  const bool others_wait = self.hold().last_processor()->has_work() || shared.global().has(task_class::woken) ||
                           shared.global().has(task_class::ordinary);
  if (others_wait) shared.inject(runnable(task), task_class::background);
  return others_wait;
}

/// False if the task has been passed to its thread.
bool reach_thread(child_record& task, binding_queue& pin, worker& self) noexcept {
  if (self.pinned_to() == &pin) return true;
  worker* const thread = pin.pass_to_thread(task, self);
  if (thread == nullptr) self.pin_to(&pin);
  if (thread != nullptr) thread->hold().wakeup().signal();
  return thread == nullptr;
}

/// False if the task has parked again. A join passes cancellation down from wherever it is woken, because the child
/// that it is meant for may be holding the strand or the thread until it hears.
bool finish_join(child_record& task) noexcept {
  task.resume();
  if (!current.next) return false;
  task.resume = std::exchange(current.next, {});
  task.joining = false;
  return true;
}

void leave_strand(binding_queue& strand) noexcept {
  child_record* const next = strand.leave_strand();
  if (next == nullptr) return;
  next->has_strand = true;
  lowlevel::schedule(*next, true);
}

}  // namespace

void run_bound(task_record& record) noexcept {
  auto& task = static_cast<child_record&>(record);
  if (task.joining && !finish_join(task)) return;
  worker& self = *current.self;
  const auto& group = *static_cast<lowlevel::children*>(task.link);
  const binding rules = *group.bound();
  // A task that has come as far as its thread or its strand has had its turn already.
  if (rules.background && !task.has_strand && self.pinned_to() == nullptr && gives_way(task, self)) return;
  if (rules.pin != nullptr && !reach_thread(task, *rules.pin, self)) return;
  // Until the strand is left, no other worker can run the task to its end, so the strand lives.
  if (rules.strand != nullptr && !std::exchange(task.has_strand, false) && !rules.strand->enter_strand(task)) return;

  note_run(task);
  const bool ended = advance_task(task);
  if (ended) retire_task(task);
  if (rules.strand != nullptr) leave_strand(*rules.strand);
  if (!ended) return note_stop(&task);
  if (rules.pin != nullptr) {
    const binding* outer = binding_of(group.parent());
    if (outer == nullptr || outer->pin == nullptr) self.pin_to(nullptr);
  }
  finish_child(task);
  note_stop(&task);
}

}  // namespace plait::detail
