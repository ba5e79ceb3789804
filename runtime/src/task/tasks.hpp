// The life of a task's record: its start, its end, and what hangs on it.
#pragma once

#include <plait/runtime/detail/fork_join.hpp>

#include "probes/probes.hpp"
#include "task/current.hpp"
#include "task/upcalls.hpp"

#include <stop_token>
#include <string>

namespace plait::detail {

/// A name that a branch has replaced. The task has it back when it leaves that branch's fork.
struct hidden_name {
  std::shared_ptr<const std::string> name;
  std::uint64_t depth = 0;
  std::unique_ptr<hidden_name> outer;
};

/// What most tasks never need, and so is created on demand.
struct task_extras : lowlevel::frame_allocated {
  std::shared_ptr<const std::string> name;  // shared, so that reading it allocates nothing under the lock
  std::stop_source stop{std::nostopstate};
  task_locals* locals = nullptr;     // holds a reference
  std::uint64_t named_in_chunk = 0;  // of the flight recorder

  // For a task whose status says `forks`. Its lock guards all but the present depth.
  static constexpr std::uint64_t not_cancelled = UINT64_MAX;
  fork_depths depths;
  std::unique_ptr<hidden_name> hidden;
  std::uint64_t cancelled_from = not_cancelled;  // the depth of the outermost cancelled fork; zero for the task
  std::atomic<std::uint64_t> failed_from{not_cancelled};  // the same, if a branch's failure came first
  lowlevel::intrusive_list<fork_join> open_forks;
};

/// The status of the offer of a `fork_join`. No task that forks is without references, and `sampled` makes a worker
/// look.
constexpr std::uint32_t offer_status = status::forks | status::sampled;

/// For what lies among a processor's offers. A root task may, whose `link` is its joiner's to change.
inline bool is_offer_of(task_record& offer, const void* group) noexcept {
  return (offer.status().load(std::memory_order_relaxed) & status::root) == 0 && offer.link == group;
}

/// Creates them if the task has none but shared ones.
task_extras& own_extras(task_record& task);

/// Whether these are the read-only extras of all the tasks that have some task-local values and nothing else.
bool is_shared(const task_extras& extras) noexcept;
void drop_extras(task_extras& extras) noexcept;
void share_locals(task_locals& locals, task_record& heir) noexcept;

/// Gives a new task the task-local values of the task that is starting it, unless it has been given its own.
inline void inherit_locals(task_record& heir) noexcept {
  const task_record* starter = current.task;
  if (starter != nullptr && starter->extras != nullptr && starter->extras->locals != nullptr) [[unlikely]]
    share_locals(*starter->extras->locals, heir);
}

inline std::exception_ptr& error_of(task_record& task) noexcept {
  return *std::launder(reinterpret_cast<std::exception_ptr*>(task.outcome));
}

/// Null for a root task.
inline task_record* parent_of(const task_record& task) noexcept {
  const lowlevel::children* group = group_of(task);
  return group != nullptr ? &group->parent() : nullptr;
}

/// The open fork whose runners are `group`, or null. Needs the owner's lock.
inline fork_join* open_fork_of(const task_extras& owner, const lowlevel::children& group) noexcept {
  fork_join* fork = owner.open_forks.front();
  while (fork != nullptr && &fork->runners() != &group) fork = owner.open_forks.after(*fork);
  return fork;
}

/// Null if it has none. Threads: any that holds a reference.
std::shared_ptr<const std::string> own_name(task_record& task) noexcept;

/// The task's name, or its nearest named parent's.
std::string name_of(task_record& task);

/// For the running task, at the end of its branches of a fork: gives it back the name that it had before them.
void drop_branch_name(task_record& owner) noexcept;

/// With control characters as `\xNN`.
std::string escape_controls(std::string_view text);

/// Records `error` as the end of the running task.
void fail_running_task(std::exception_ptr error) noexcept;

/// What is left to do for a task that has been marked as cancelled.
struct cancel_marks {
  bool refused = false;
  bool must_schedule = false;
  bool must_stop = false;  // its stop source
};

/// Marks the task, and claims its wait. It refuses if the status has a bit of `unless`.
cancel_marks mark_cancelled(task_record& task, std::uint32_t unless) noexcept;

/// Ends the task's shield, if it has one, and cancels it. Threads: any that holds a reference.
void cancel_through_shield(task_record& task) noexcept;

/// Logs an exception that nobody will receive. `task` may be null.
void log_lost_exception(task_record* task, const std::exception_ptr& error, std::string_view context) noexcept;

/// Runs the current task until it suspends or ends. True if it has ended.
inline bool advance_task(task_record& task) noexcept {
  thread_state& thread = current;
  if ((task.traits & traits::started) == 0) task.traits |= traits::started;
  thread.loop_stack = stack_address();
  thread.resumed = task.resume;
  if (task.resume) [[likely]] {
    task.resume();
  } else {
    task.kind->start(task);
  }
  while (thread.next) (thread.resumed = std::exchange(thread.next, {}))();
  thread.loop_stack = 0;
  return std::exchange(thread.ended, false);
}

/// Destroys what a task that has ended no longer needs: its callable, and a child's result.
inline void retire_task(task_record& task) noexcept {
  if (task.kind->retire != nullptr) task.kind->retire(task);
  if ((task.traits & traits::child) != 0 && task.kind->destroy != nullptr) task.kind->destroy(task);
}

/// Marks a root task as done and wakes its joiner. With `drop`, also gives up the task's own reference.
void announce_end(task_record& task, bool drop) noexcept;

/// True for the one caller who may run or drop a job that has not started.
inline bool claim_job(task_record& job) noexcept {
  return (job.status().fetch_or(status::taken, std::memory_order_acquire) & status::taken) == 0;
}

/// A chain of jobs that each run the next in place would overflow the stack. It goes on on another thread instead.
inline bool has_stack_for_job() noexcept {
  return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) >= current.inline_limit;
}

/// Runs a plain job that has been claimed, inside the running task, and retires it.
inline void run_in_place(task_record& job) noexcept {
  thread_state& thread = current;
  task_record* outer = std::exchange(thread.task, &job);
  const bool outer_ended = thread.ended;
  // A destructor may wait for the job while an exception passes, which is no failure of the job's.
  const int outer_exceptions = std::exchange(thread.outer_exceptions, std::uncaught_exceptions());
  job.kind->start(job);
  retire_task(job);
  if (job.extras != nullptr) [[unlikely]]
    note_name_end(job);
  thread.task = outer;
  thread.ended = outer_ended;
  thread.outer_exceptions = outer_exceptions;
}

/// Ends a root task that was never queued.
void end_refused_task(task_record& task) noexcept;

/// Tells a retired child's group.
void finish_child(task_record& task) noexcept;

/// The end of a task whose body has finished. True if it is a root task.
bool finish_task(task_record& task) noexcept;

/// False if `get()` has run a plain job that a worker has taken from a queue; the queue's reference is then dropped.
bool take_job(task_record& job) noexcept;

/// `run_task` for a task that is bound or sampled, for an offer, and for all while anybody observes.
bool run_specially(task_record& task) noexcept;

/// Runs the current task, if it may run here and now. True if a root task has ended.
inline bool run_task(task_record& task) noexcept {
  constexpr std::uint32_t special = status::bound | status::sampled | status::abandoned | observed_bit;
  const std::uint32_t seen = task.status().load(std::memory_order_relaxed) | observation_bits();
  if ((seen & (status::plain | special)) != 0) {
    if ((seen & special) != 0) [[unlikely]]
      return run_specially(task);
    if (!take_job(task)) return true;
  }
  return advance_task(task) && finish_task(task);
}

}  // namespace plait::detail
