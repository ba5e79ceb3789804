#include "core/runtime_core.hpp"

#include <plait/runtime/spawn.hpp>

#include "config/sizing.hpp"
#include "diagnostics/gdb_layout.hpp"
#include "diagnostics/snapshot.hpp"
#include "diagnostics/trace/tracing.hpp"
#include "memory/slabs.hpp"
#include "monitor/self_preemption.hpp"
#include "task/task_walk.hpp"

namespace plait::detail {

runtime_core::runtime_core(settings given) : scheduler_(std::move(given)) {
  if (scheduler_.config().preemption) install_timer_signal();
  try {
    publish_layout();
    trace_as_configured(scheduler_.config().observing);
    watchdog_.start();
    threads_.start();
    if (scheduler_.simulated() == nullptr) monitor_.start();
  } catch (...) {
    stop_threads();
    throw;
  }
}

runtime_core::~runtime_core() {
  {
    const auto undisturbed = exclude_snapshots();  // see release_on_worker()
    scheduler_.begin_stopping();
  }
  if (!scheduler_.roots().all_finished()) {
    // Either the walk sees a new task, or launch() sees that the runtime is stopping.
    heavy_fence();
    for_each_root_task(scheduler_.id(), cancel, release);
    scheduler_.roots().wait_until_all_finished();
  }
  stop_threads();
  update_configured_trace();
  trim_slabs();
}

void runtime_core::stop_threads() noexcept {
  scheduler_.pool().dismiss_workers();
  scheduler_.events().wake_one();  // each worker wakes the next as it leaves
  monitor_.stop();
  threads_.stop();
  upkeep_.stop();
  monitor_.pacer().stop();
  threads_.log_shortage();
  watchdog_.stop();
}

void runtime_core::set_procs(int count) {
  const std::scoped_lock guard(resize_mutex_);
  scheduler_.resize(count != 0 ? count : default_procs());
  follows_quota_ = count == 0;
}

void runtime_core::follow_quota() noexcept {
  const std::unique_lock guard(resize_mutex_, std::try_to_lock);
  if (!guard || !follows_quota_) return;
  try {
    if (const int count = default_procs(); count != scheduler_.pool().procs()) scheduler_.resize(count);
  } catch (const std::bad_alloc&) {
    return;  // the next housekeeping tries again
  }
}

void runtime_core::request_housekeeping() noexcept {
  if (slabs_need_trimming()) upkeep_.request(second / 2);
  deadlocks_.suspect();
}

void runtime_core::keep_house() noexcept {
  if (scheduler_.config().preemption) scheduler_.alert().probe_precise_timers();
  if (scheduler_.alert().needs_coarse_timers(monotonic_now())) has_pacer_ = monitor_.pacer().start();
  threads_.log_shortage();
  grow_descriptor_table(scheduler_.pool().monitor_alarm_fd());
  follow_quota();
  trim_slabs();
  constexpr int other_services = 3;  // the monitor, the creator of threads, and the housekeeper
  deadlocks_.check(other_services + (has_pacer_ ? 1 : 0));
}

}  // namespace plait::detail
