// Running a task that is bound to a strand, to a thread or to the background. Such a task is queued like any other; the
// worker that takes it finds here whether it may run, and otherwise leaves it where it will be taken up again.
#include <plait/runtime/placement.hpp>

#include "scheduler.hpp"
#include "tasks.hpp"

namespace plait::detail {

void lane::push(child_record& task) noexcept {
  task.next_in_lane = nullptr;
  (first == nullptr ? first : last->next_in_lane) = &task;
  last = &task;
}

child_record* lane::pop() noexcept { return first == nullptr ? nullptr : std::exchange(first, first->next_in_lane); }

pin_permit::pin_permit() : owner_(this_scheduler()) {
  for (int pinned = owner_.pinned_threads.load(); pinned + 1 < owner_.chosen.max_threads;) {
    if (!owner_.pinned_threads.compare_exchange_weak(pinned, pinned + 1)) continue;
    const std::error_code refusal = owner_.crew.set_thread_aside();
    if (!refusal) return;
    --owner_.pinned_threads;
    throw_error(refusal, "pinned: creating a thread for other tasks");
  }
  throw_error(std::make_error_code(std::errc::resource_unavailable_try_again),
              "pinned: max_threads would leave no thread for other tasks");
}

pin_permit::~pin_permit() {
  owner_.crew.take_thread_back();
  --owner_.pinned_threads;
}

namespace {

bool gives_way(child_record& task, worker& self) noexcept {
  if (std::exchange(self.admitted, nullptr) == &task) return false;
  if (!self.last_processor()->has_tasks() && self.owner.global.empty()) return false;
  self.owner.backlog.push(&task);
  self.owner.wake_searcher();
  return true;
}

/// False if the task has been passed to its thread.
bool reach_thread(child_record& task, lane& pin, worker& self) noexcept {
  if (self.pin == &pin) return true;
  worker* thread = nullptr;
  {
    const lowlevel::spin_guard guard(pin.lock);
    thread = pin.thread;
    if (thread == nullptr) {
      pin.thread = &self;
      self.pin = &pin;
      return true;
    }
    pin.push(task);
  }
  thread->wakeup.signal();
  return false;
}

/// False if the task waits in the strand, which will hand itself over.
bool enter_strand(child_record& task, lane& strand) noexcept {
  if (std::exchange(task.has_strand, false)) return true;
  const lowlevel::spin_guard guard(strand.lock);
  if (!std::exchange(strand.busy, true)) return true;
  strand.push(task);
  return false;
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

void leave_strand(lane& strand) noexcept {
  child_record* next = nullptr;
  {
    const lowlevel::spin_guard guard(strand.lock);
    next = strand.pop();
    strand.busy = next != nullptr;
  }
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
  if (rules.background && !task.has_strand && self.pin == nullptr && gives_way(task, self)) return;
  if (rules.pin != nullptr && !reach_thread(task, *rules.pin, self)) return;
  // Until the strand is left, no other worker can run the task to its end, so the strand lives.
  if (rules.strand != nullptr && !enter_strand(task, *rules.strand)) return;

  note_run(task);
  const bool ended = advance_task(task);
  if (ended) retire_task(task);
  if (rules.strand != nullptr) leave_strand(*rules.strand);
  if (!ended) return note_stop(&task);
  if (rules.pin != nullptr) {
    const binding* outer = binding_of(group.parent());
    if (outer == nullptr || outer->pin == nullptr) self.pin = nullptr;
  }
  finish_child(task);
  note_stop(&task);
}

task_record& worker::next_pinned_task() noexcept {
  child_record* task = nullptr;
  for (;;) {
    const std::uint32_t seen = wakeup.read();
    {
      const lowlevel::spin_guard guard(pin->lock);
      task = pin->pop();
    }
    if (task != nullptr) break;
    owner.hands.abandon(*this);
    wakeup.wait(seen);
  }
  while (!has_processor()) owner.hands.regain(*this);
  owner.hands.recover(*this);
  add_unshared(last_processor()->tick, 1);
  return *task;
}

}  // namespace plait::detail
