// All that one runtime owns. The parts stand side by side, and each is given only those that it needs.
#pragma once

#include "config/sizing.hpp"
#include "diagnostics/deadlock.hpp"
#include "diagnostics/holdup.hpp"
#include "diagnostics/watchdog.hpp"
#include "monitor/monitor.hpp"

namespace plait::detail {

class runtime_core {
 public:
  /// Starts the threads. Throws `std::system_error` or `std::bad_alloc`.
  explicit runtime_core(settings given);
  runtime_core(const runtime_core&) = delete;
  runtime_core& operator=(const runtime_core&) = delete;
  ~runtime_core() { stop(); }

  scheduler& shared() noexcept { return scheduler_; }
  deadlock_watch& deadlocks() noexcept { return deadlocks_; }

  /// Zero means the default, which then follows the quota.
  void set_procs(int count);

  /// Whether the caller is one of the workers, in a task or not.
  bool owns_this_thread() const noexcept { return threads_.includes_this_thread(); }

  // The rest is for one thread at a time, which is not a worker.

  /// Cancels every task, waits for them, and closes the runtime. False if `deadline` comes first.
  bool end_tasks(life_stage manner, nanos deadline) noexcept;
  /// Closes the runtime, and logs the tasks that are left. Those that have not started never will.
  void abandon_tasks() noexcept;
  void skip_loops_at_stop() noexcept { manner_of_stop_ = life_stage::stopping; }
  /// Ends the tasks, however long that takes, and joins the threads. A second call does nothing.
  void stop() noexcept;

 private:
  void advance_to(life_stage next) noexcept;
  /// Calls `visit` for each root task whose launch has not seen the present stage. False if there is none.
  bool visit_tasks(void (*visit)(task_record&)) noexcept;
  bool await_tasks(nanos deadline) noexcept;
  void keep_house() noexcept;
  void follow_quota() noexcept;
  /// For when workers have gone idle or have ended.
  void request_housekeeping() noexcept;
  void stop_threads() noexcept;

  scheduler scheduler_;
  // The housekeeper does what may take long, or wait for a lock that a stopped thread holds, and what no task waits
  // for.
  job_thread upkeep_{"plait-upkeep", [this] { keep_house(); }};
  worker_threads threads_{scheduler_, upkeep_, [this] { request_housekeeping(); }};
  monitor monitor_{scheduler_, threads_, upkeep_, [this] { request_housekeeping(); }};
  watchdog watchdog_{scheduler_};
  deadlock_watch deadlocks_{scheduler_, upkeep_};
  holdup_watch holdups_{scheduler_};
  bool has_pacer_ = false;  // only the housekeeper uses this
  life_stage manner_of_stop_ = life_stage::draining;
  bool stopped_ = false;

  std::atomic<int> usable_cpus_{count_usable_cpus()};  // by the mask that the runtime's threads have from its creator
  std::mutex resize_mutex_;
  bool follows_quota_ = !scheduler_.config().procs_chosen;
};

}  // namespace plait::detail
