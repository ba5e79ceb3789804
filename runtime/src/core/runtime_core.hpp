// All that one runtime owns. The parts stand side by side, and each is given only those that it needs.
#pragma once

#include "diagnostics/deadlock.hpp"
#include "diagnostics/watchdog.hpp"
#include "monitor/monitor.hpp"

namespace plait::detail {

class runtime_core {
 public:
  /// Starts the threads. Throws `std::system_error` or `std::bad_alloc`.
  explicit runtime_core(settings given);
  runtime_core(const runtime_core&) = delete;
  runtime_core& operator=(const runtime_core&) = delete;
  /// Cancels every task, waits for them, and joins the threads.
  ~runtime_core();

  scheduler& shared() noexcept { return scheduler_; }
  deadlock_watch& deadlocks() noexcept { return deadlocks_; }

  /// Zero means the default, which then follows the quota.
  void set_procs(int count);

 private:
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
  bool has_pacer_ = false;  // only the housekeeper uses this

  std::mutex resize_mutex_;
  bool follows_quota_ = !scheduler_.config().procs_chosen;
};

}  // namespace plait::detail
