// A job that waits for an unstarted job of its pool lends it its slot. The jobs that share a slot form a chain through
// their entries' links: `previous` is the lender and `next` the borrower. Only the last may lend, so a job whose
// branches wait for several lends to them in turn. The slot is free once the whole chain has ended, in whatever order:
// a lender that is cancelled need not wait for its borrower.
#include "jobs/pool_core.hpp"
#include "task/tasks.hpp"

namespace plait::detail {
namespace {

/// Needs the pool's lock.
void append_borrower(job_entry& lender, job_entry& job) noexcept {
  lender.next = &job;
  job.previous = &lender;
  job.next = nullptr;
  job.slot = lender.slot;
  job.shares_slot = true;
}

bool is_claimed(task_record& job) noexcept {
  return (job.status().load(std::memory_order_relaxed) & status::taken) != 0;
}

bool withdraw_job(task_record& job) noexcept {
  if (!claim_job(job)) return false;
  // The pool is not destroyed while the job is in its queue, and now only we can take it out.
  job_entry& entry = entry_of(job);
  entry.pool->drop(entry);
  return true;
}

void await_job(task_record& job) {
  if (is_claimed(job)) return;
  if (entry_of(job).generation != process_generation()) throw_inherited();
  job_entry* const caller = running_job();
  if (caller != nullptr && caller->pool == entry_of(job).pool) caller->pool->lend_slot(*caller, entry_of(job));
}

void finish_job(task_record& job) noexcept { entry_of(job).pool->finish(entry_of(job)); }

}  // namespace

constinit const job_hooks pool_hooks{.withdraw = withdraw_job, .await = await_job, .finish = finish_job};

void pool_core::start_as_task(job_entry& job) noexcept {
  task_record& task = *job.task;
  begin_job(task, scheduler_);
  note_ready(task);
  scheduler_.inject(runnable(task), task_class::woken, true);
}

void pool_core::lend_slot(job_entry& lender, job_entry& job) noexcept {
  {
    change locked(*this);
    if (is_claimed(*job.task)) return;
    collect();
    if (lender.next != nullptr) return queue_.want(job, lender, locked.later.emptied);
    if (!claim_job(*job.task)) return;
    queue_.remove(job, locked.later.emptied);
    lender.shares_slot = true;
    append_borrower(lender, job);
  }
  if (!is_plain(job) || !has_stack_for_job()) return start_as_task(job);
  run_here(job);  // the slot stays with the lender, which cannot end meanwhile
}

bool pool_core::leave_shared_slot(job_entry& job) noexcept {
  job_entry* successor = nullptr;
  {
    const change locked(*this);
    queue_.forget_lender(job);
    auto* const lender = static_cast<job_entry*>(job.previous);
    if (job.next != nullptr) job.next->previous = lender;
    if (lender == nullptr) return job.next == nullptr;
    lender->next = job.next;
    if (lender->next == nullptr) successor = queue_.claim_wanted_by(*lender);
    if (successor != nullptr) append_borrower(*lender, *successor);
  }
  if (successor != nullptr) start_as_task(*successor);
  return false;
}

}  // namespace plait::detail
