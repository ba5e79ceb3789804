#include "core/runtime_core.hpp"

#include <plait/runtime/spawn.hpp>

#include "diagnostics/gdb_layout.hpp"
#include "diagnostics/limitations.hpp"
#include "diagnostics/profile/profiling.hpp"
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
    profile_as_configured(scheduler_.config().observing.profile_path);
    log_limitations(scheduler_);
    watchdog_.start();
    threads_.start();
    if (scheduler_.simulated() == nullptr) monitor_.start();
  } catch (...) {
    stop_threads();
    throw;
  }
}

void runtime_core::advance_to(life_stage next) noexcept {
  const auto undisturbed = exclude_snapshots();  // see release_on_worker()
  scheduler_.advance_to(next);
}

bool runtime_core::visit_tasks(void (*visit)(task_record&)) noexcept {
  heavy_fence();  // either the walk sees a new task, or launch() sees the stage
  bool found = false;
  const auto note_and_visit = [&found, visit](task_record& task) {
    found = true;
    visit(task);
  };
  for_each_root_task(scheduler_.id(), note_and_visit, release);
  return found;
}

bool runtime_core::await_tasks(nanos deadline) noexcept {
  while (!scheduler_.roots().wait_until_all_finished(std::min(deadline, holdups_.look()))) {
    if (has_passed(deadline)) return false;
  }
  return true;
}

bool runtime_core::end_tasks(life_stage manner, nanos deadline) noexcept {
  advance_to(manner);
  if (!scheduler_.roots().all_finished()) {
    visit_tasks(cancel);
    if (!await_tasks(deadline)) return false;
  }
  advance_to(life_stage::closed);
  // Another thread may be launching a task that has been accepted, and is not counted yet.
  while (visit_tasks(cancel)) {
    if (!await_tasks(deadline) || has_passed(deadline)) return false;
    yield_cpu();
  }
  return scheduler_.roots().all_finished() || await_tasks(deadline);
}

void runtime_core::abandon_tasks() noexcept {
  holdups_.report("shutdown has run out of time, and abandons");
  advance_to(life_stage::closed);
  visit_tasks([](task_record& task) { task.status().fetch_or(status::abandoned, std::memory_order_relaxed); });
}

void runtime_core::stop() noexcept {
  if (std::exchange(stopped_, true)) return;
  end_tasks(manner_of_stop_, never);
  stop_threads();
  update_configured_trace();
  trim_slabs();
}

void runtime_core::stop_threads() noexcept {
  scheduler_.pool().dismiss_workers();
  scheduler_.events().wake_one();  // each worker wakes the next as it leaves
  monitor_.stop();
  threads_.stop(holdup_watch::thread_patience(), [] { holdup_watch::report_threads("shutdown is still waiting for"); });
  upkeep_.stop();
  monitor_.pacer().stop();
  threads_.log_shortage();
  log_limitations(scheduler_);
  watchdog_.stop();
}

void runtime_core::set_procs(int count) {
  const std::scoped_lock guard(resize_mutex_);
  scheduler_.resize(count != 0 ? count : default_procs(usable_cpus_));
  follows_quota_ = count == 0;
}

void runtime_core::follow_quota() noexcept {
  usable_cpus_ = count_usable_cpus();
  const std::unique_lock guard(resize_mutex_, std::try_to_lock);
  if (!guard || !follows_quota_) return;
  try {
    if (const int count = default_procs(usable_cpus_); count != scheduler_.pool().procs()) scheduler_.resize(count);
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
  log_limitations(scheduler_);
  grow_descriptor_table(scheduler_.pool().monitor_alarm_fd());
  follow_quota();
  trim_slabs();
  constexpr int other_services = 3;  // the monitor, the creator of threads, and the housekeeper
  deadlocks_.check(other_services + (has_pacer_ ? 1 : 0));
}

}  // namespace plait::detail
