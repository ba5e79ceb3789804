#include "jobs/job.hpp"

#include "jobs/shutdown.hpp"
#include "task/tasks.hpp"

namespace plait::detail {

[[gnu::noinline]] new_job::new_job(pool_core& pool, task_record& task, int priority) noexcept
    : entry_(&entry_of(task)) {
  entry_->task = &task;
  entry_->pool = &pool;
  entry_->priority = priority;
  entry_->generation = process_generation();
  inherit_locals(task);
  task.runtime_id().store(0, std::memory_order_relaxed);
  // Release: a walk that sees a root task here must not see the id of the record's last user.
  task.status().store(status::root | 2 * status::reference, std::memory_order_release);
}

void new_job::discard() noexcept {
  claim_job(*entry_->task);
  drop_job(*entry_);
}

[[gnu::noinline]] job_entry* running_job() noexcept {
  for (task_record* each = current.task; each != nullptr; each = parent_of(*each)) {
    if (each->kind->pool != nullptr) return &entry_of(*each);
  }
  return nullptr;
}

void begin_job(task_record& job, scheduler& target) noexcept {
  job.runtime_id().store(target.id(), std::memory_order_relaxed);
  light_fence();  // as in launch()
  if (target.stopping()) [[unlikely]]
    job.status().fetch_or(status::cancelled, std::memory_order_relaxed);
}

void drop_job(job_entry& job) noexcept {
  task_record& task = *job.task;
  task.traits |= traits::interrupted;
  retire_task(task);
  announce_end(task, true);
}

}  // namespace plait::detail
