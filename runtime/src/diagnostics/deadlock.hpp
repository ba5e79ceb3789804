// Finds that the tasks of `plait::run` can never be woken. It errs on one side only: any thread that is not plait's
// own, any signal handler, any timer and any waiter on a descriptor is taken to be able to wake one.
#pragma once

#include "scheduler/scheduler.hpp"
#include "threads/job_thread.hpp"

#include <mutex>

namespace plait::detail {

class deadlock_watch {
 public:
  deadlock_watch(scheduler& owner, job_thread& upkeep) noexcept : owner_(owner), upkeep_(upkeep) {}

  /// Blocks until `main` has ended. Throws `std::system_error` if that took the breaking of a deadlock.
  void await_main(task_record& main);

  /// For when the monitor falls asleep, or a thread has ended: has `check` called soon, unless
  /// that is plainly needless. Async-signal-safe.
  void suspect() noexcept;

  /// For the housekeeper. Logs a deadlock, and cancels the tasks. The runtime has `service_threads` besides its workers
  /// and its observers.
  void check(int service_threads) noexcept;

 private:
  bool has_timers() const noexcept;
  bool is_idle() const noexcept;
  bool is_deadlocked(int service_threads) const;

  scheduler& owner_;
  job_thread& upkeep_;
  std::atomic<bool> armed_{false};
  std::mutex mutex_;
  task_record* main_ = nullptr;
  bool found_ = false;
};

}  // namespace plait::detail
