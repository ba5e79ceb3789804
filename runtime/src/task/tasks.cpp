#include "task/tasks.hpp"

#include <plait/runtime/spawn.hpp>

#include "task/timed_wait.hpp"

namespace plait::detail {

[[gnu::used]] constinit thread_local thread_state current;

[[gnu::noinline]] thread_context& find_this_thread() noexcept {
  asm volatile("");  // or link-time optimisation could find it pure, and merge two calls
  return current;
}

[[gnu::noinline]] void fail_running_task(std::exception_ptr error) noexcept {
  task_record& task = *current.task;
  if (is_cancellation(error)) {
    task.traits |= traits::interrupted;
  } else {
    task.traits |= traits::failed;
    ::new (task.outcome) std::exception_ptr(std::move(error));
  }
}

[[gnu::noinline]] void fail_running_task() noexcept { fail_running_task(std::current_exception()); }

[[gnu::noinline]] void fail_coroutine(std::coroutine_handle<> self, call* from, std::exception_ptr error) noexcept {
  self.destroy();
  if (from != nullptr) {
    from->error = std::move(error);
  } else {
    fail_running_task(std::move(error));
  }
  return_to(from);
}

namespace {

void dispose(task_record& task, std::uint32_t last_status) noexcept {
  if ((task.traits & traits::failed) != 0) [[unlikely]] {
    if ((last_status & status::received) == 0) log_lost_exception(&task, error_of(task), "nobody joined it");
    std::destroy_at(&error_of(task));
  }
  const task_kind& kind = *task.kind;
  if (kind.destroy != nullptr && (last_status & status::root) != 0) kind.destroy(task);
  if (task.extras != nullptr) drop_extras(*task.extras);
  free_record(&task, kind.size);
}

/// Leaves the outcome in the record.
class end_operation : public lowlevel::operation<end_operation, join_waiter> {
 public:
  explicit end_operation(task_record& task) { begin_join(task); }
  void take() const { refuse_second_joiner(); }
};

}  // namespace

void announce_end(task_record& task, bool drop) noexcept {
  const std::uint32_t dropped = drop ? status::reference : 0;
  std::uint32_t seen = task.status().load(std::memory_order_relaxed);
  while ((seen & status::joined) == 0) {
    // Release: a joiner that sees `done` reads the result.
    if (task.status().compare_exchange_weak(seen, (seen | status::done) - dropped, std::memory_order_acq_rel)) {
      if (drop && seen < 2 * status::reference) dispose(task, seen);
      return;
    }
  }
  lowlevel::wake_list wakes;
  {
    const lowlevel::spin_guard guard(task);
    task.status().fetch_or(status::done, std::memory_order_release);
    if (void* joiner = std::exchange(task.link, nullptr)) wakes.wake(*static_cast<lowlevel::waiter*>(joiner));
  }
  if (drop) release(task);
}

namespace {

/// In place of running a task that has not started: it ends as if by cancellation.
void discard_body(task_record& task) noexcept {
  if (task.resume) std::coroutine_handle<>::from_address(task.resume.as_frame()).destroy();
  task.traits |= traits::interrupted;
}

/// `advance_task`, unless the task has been abandoned before it started.
bool advance_or_discard(task_record& task, std::uint32_t seen) noexcept {
  if ((seen & status::abandoned) == 0 || (task.traits & traits::started) != 0) return advance_task(task);
  discard_body(task);
  return true;
}

/// `announce_end` for a task whose joiner gave it its place, and now has that back. False if it waits there no more.
bool return_to_joiner(task_record& task) noexcept {
  lowlevel::wake_list wakes;
  {
    const lowlevel::spin_guard guard(task);
    auto* joiner = static_cast<lowlevel::waiter*>(task.link);
    if (joiner == nullptr || joiner->wait().task().runtime_id().load(std::memory_order_relaxed) != current.runtime_id)
      return false;
    task.link = nullptr;
    if (!wakes.claim(*joiner)) {
      task.status().fetch_and(~status::joined, std::memory_order_relaxed);  // its joiner may come again
      return false;
    }
    // One that has not parked goes on at the mark, and must find the task done.
    if (wakes.empty()) task.status().fetch_or(status::done, std::memory_order_release);
    joiner->mark(lowlevel::waiter::state::completed);
    if (wakes.empty()) return false;
  }
  current.successor = wakes.pop();
  // Release: as in announce_end().
  const std::uint32_t seen = task.status().fetch_add(status::done - status::reference, std::memory_order_acq_rel);
  if (seen < 2 * status::reference) dispose(task, seen);
  return true;
}

}  // namespace

void end_refused_task(task_record& task) noexcept {
  discard_body(task);
  retire_task(task);
  announce_end(task, true);
}

void cancel_on_request(task_record& task) noexcept {
  task.status().fetch_or(status::undrained, std::memory_order_relaxed);
  cancel(task);
}

void release(task_record& task) noexcept {
  // Nobody can take a new reference to a task that is done, so a count of one needs no atomic instruction.
  const std::uint32_t last = task.status().load(std::memory_order_acquire);
  if (last < 2 * status::reference && (last & status::done) != 0) return dispose(task, last);
  const std::uint32_t seen = task.status().fetch_sub(status::reference, std::memory_order_acq_rel);
  if (seen < 2 * status::reference) dispose(task, seen);
}

bool finish_task(task_record& task) noexcept {
  retire_task(task);
  if ((task.traits & traits::child) != 0) {
    finish_child(task);
    return false;
  }
  current.task = nullptr;  // the record may go before the last destructor has run
  if (task.kind->pool != nullptr) [[unlikely]] {
    task.kind->pool->finish(task);
  } else if ((task.traits & traits::joined_unstarted) == 0 || !return_to_joiner(task)) {
    announce_end(task, true);
  }
  return true;
}

void finish_child(task_record& task) noexcept {
  current.task = nullptr;
  static_cast<lowlevel::children*>(task.link)->child_ended(static_cast<child_record&>(task));
  // Nobody can take a new reference now, so a count of one needs no atomic.
  if (const std::uint32_t seen = task.status().load(std::memory_order_acquire); seen < 2 * status::reference) {
    dispose(task, seen);
  } else {
    release(task);
  }
}

bool take_job(task_record& job) noexcept {
  // With no handle left there is nobody to race with.
  const std::uint32_t seen = job.status().load(std::memory_order_acquire);
  if ((seen < 2 * status::reference && (seen & status::taken) == 0) || claim_job(job)) return true;
  current.task = nullptr;
  release(job);
  return false;
}

bool run_specially(task_record& task) noexcept {
  const std::uint32_t seen = task.status().load(std::memory_order_relaxed);
  if (seen == offer_status) {
    accept_offer(task);
    return false;
  }
  if ((seen & status::sampled) != 0) end_sample(task);
  if ((seen & status::bound) != 0) {
    run_bound(task);
    return false;
  }
  note_run(task);
  const bool root_ended =
      ((seen & status::plain) != 0 && !take_job(task)) || (advance_or_discard(task, seen) && finish_task(task));
  note_stop(&task);
  return root_ended;
}

[[gnu::noinline]] void run_if_unstarted(task_record& job) noexcept {
  thread_state& thread = current;
  if ((job.status().load(std::memory_order_relaxed) & (status::plain | status::done)) != status::plain) return;
  if (thread.task == nullptr || thread.runtime_id != job.runtime_id().load(std::memory_order_relaxed)) return;
  if (!has_stack_for_job()) return;
  thread.awaits_job = !claim_job(job);
  if (thread.awaits_job) return;

  // The job stays in its queue, and whoever takes it from there counts it as finished and drops its reference.
  run_in_place(job);
  announce_end(job, false);
}

bool wait_for_end(task_record& task, steady_clock::duration duration) {
  const steady_clock::time_point deadline = lowlevel::deadline_after(duration);
  if (duration.count() == 0) return (task.status().load(std::memory_order_acquire) & status::done) != 0;
  return wait_blocking_until(end_operation(task), deadline);
}

cancel_marks mark_cancelled(task_record& task, std::uint32_t unless) noexcept {
  std::uint32_t seen = task.status().load(std::memory_order_relaxed);
  bool claims = false;
  std::uint32_t mark = 0;
  do {
    if ((seen & unless) != 0) return {.refused = true};
    if ((seen & (status::cancelled | status::cancel_pending | status::done)) != 0) return {};
    claims = (seen & (status::parked | status::uncancellable | status::shielded)) == status::parked;
    mark = (seen & status::shielded) != 0 ? status::cancel_pending : status::cancelled;
  } while (!task.status().compare_exchange_weak(seen, (claims ? lowlevel::ticket::claimed(seen) : seen) | mark,
                                                std::memory_order_acq_rel));
  return {.must_schedule = claims, .must_stop = (seen & status::stoppable) != 0};
}

void cancel(task_record& task) noexcept {
  if (task.kind->pool != nullptr && task.kind->pool->withdraw(task)) return;
  const cancel_marks marks = mark_cancelled(task, status::forks);
  if (marks.refused) return cancel_forking_task(task);
  // The source never changes once the task is cancelled, and the caller's reference keeps it.
  if (marks.must_stop) task.extras->stop.request_stop();
  if (marks.must_schedule) lowlevel::schedule(task, false);
}

bool join_waiter::enlist() noexcept {
  // In the child of a fork, the task will never end. That too ends the wait with an error.
  has_other_joiner_ = is_inherited_runtime(task_->runtime_id().load(std::memory_order_relaxed));
  if (has_other_joiner_) return false;
  const lowlevel::spin_guard guard(*task_);
  // The bit decides between two joiners, since start_in_place() takes no lock.
  const std::uint32_t seen = task_->status().fetch_or(status::joined, std::memory_order_acquire);
  if ((seen & status::done) != 0) return false;
  has_other_joiner_ = (seen & status::joined) != 0;
  if (has_other_joiner_) return false;
  task_->link = static_cast<waiter*>(this);
  mark(state::listed);
  return true;
}

void join_waiter::delist() noexcept {
  const lowlevel::spin_guard guard(*task_);
  if (current() != state::listed) return;
  task_->link = nullptr;
  // Release: start_in_place() writes `link` once it has the bit.
  task_->status().fetch_and(~status::joined, std::memory_order_release);
  mark(state::idle);
}

std::error_code join_waiter::error() const noexcept {
  if (has_other_joiner_ || (task_->traits & traits::interrupted) == 0) return {};
  return std::make_error_code(std::errc::operation_canceled);
}

void join_waiter::refuse_second_joiner() const {
  if (has_other_joiner_ && is_inherited_runtime(task_->runtime_id().load(std::memory_order_relaxed))) throw_inherited();
  if (has_other_joiner_) throw_misuse("somebody else is already waiting on this join_handle");
}

void join_waiter::throw_outcome() const {
  refuse_second_joiner();
  if (const std::error_code code = error())
    throw_error(code, was_dropped(*task_) ? "the job was dropped from its thread_pool before it started" : "join");
  task_->status().fetch_or(status::received, std::memory_order_relaxed);
  std::rethrow_exception(error_of(*task_));
}

}  // namespace plait::detail
