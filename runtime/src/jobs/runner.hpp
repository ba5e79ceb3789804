// A runner is the task that takes a pool's jobs one after another, and runs the plain ones in place. To the scheduler
// it is a root task like any other, so it is preempted, and loses its processor when a job blocks. It leaves when the
// queue has been empty for a moment. A job that returns a task takes its runner's place among the root tasks.
//
// The pool owns its runners and uses them again, so starting one cannot fail.
#pragma once

#include "jobs/job.hpp"

#include <memory>
#include <optional>

namespace plait::detail {

class runner : public task_record, step, public lowlevel::list_links {
 public:
  struct deleter {
    void operator()(runner* unused) const noexcept { free_record(unused, sizeof(runner)); }
  };
  using owner = std::unique_ptr<runner, deleter>;

  /// Throws `std::bad_alloc`.
  static owner create(pool_core& pool);

  explicit runner(pool_core& pool) noexcept;

  /// Queues it as a new root task.
  void launch(scheduler& target, task_class as) noexcept;

  // The pool sets these, under its lock.
  std::uint16_t last_slot = 0;
  bool may_linger = false;
  bool wants_threads = false;  // the pool has more slots than its runtime has processors
  /// Zero unless it has found the queue empty since its last job.
  nanos idle_since = 0;

  static const task_kind this_kind;

 private:
  /// What the thread has used.
  struct usage {
    nanos cpu_time;
    long sleeps;
  };
  static usage read_usage() noexcept;

  void serve() noexcept;
  /// True if the thread has slept for most of this turn, and so has given up its processor.
  bool leave_processor_if_blocking(nanos elapsed) noexcept;
  /// Counts a job that has ended. True if the runner should let the scheduler look at the processor's other work.
  bool should_yield() noexcept;
  enum class lingering : std::uint8_t { found_work, must_yield, gave_up };
  lingering linger() noexcept;

  pool_core& pool_;
  // A turn is one run on a worker. It ends after about a round, so that the processor's timers and tasks need not wait.
  nanos turn_began_ = 0;
  std::optional<usage> usage_at_start_;  // only while jobs are slow, since reading it takes two system calls
  int jobs_in_turn_ = 0;
  int jobs_per_reading_ = 1;  // of the clock
  int until_reading_ = 0;
};

}  // namespace plait::detail
