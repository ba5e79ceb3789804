// A job's life outside its pool's lock. While it is queued it belongs to no runtime, so neither shutdown nor a dump
// finds it. Whoever claims it (`claim_job`) takes it out of the queue, and starts or drops it.
#pragma once

#include <plait/runtime/detail/job.hpp>

#include "scheduler/scheduler.hpp"

namespace plait::detail {

using job_list = lowlevel::intrusive_list<job_entry>;

/// For a task whose kind has `pool` set.
inline job_entry& entry_of(task_record& job) noexcept {
  return *std::launder(
      reinterpret_cast<job_entry*>(reinterpret_cast<std::byte*>(&job) + job.kind->size - sizeof(job_entry)));
}

/// For whoever has claimed the job.
inline bool is_plain(const job_entry& job) noexcept { return (job.task->traits & traits::plain) != 0; }

/// The job that the running task is, or is a child of; else null.
job_entry* running_job() noexcept;

/// Makes a job that has a slot a task of `target`, just before it runs or is queued there.
void begin_job(task_record& job, scheduler& target) noexcept;

/// Ends a job that has been claimed and is in no list, without running it.
void drop_job(job_entry& job) noexcept;

}  // namespace plait::detail
