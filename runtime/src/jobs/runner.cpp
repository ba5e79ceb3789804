#include "jobs/runner.hpp"

#include "jobs/pool_core.hpp"
#include "scheduler/timer_signal.hpp"
#include "scheduler/worker.hpp"
#include "task/tasks.hpp"

#include <algorithm>

namespace plait::detail {

const task_kind runner::this_kind{nullptr, nullptr, nullptr, sizeof(runner)};

runner::owner runner::create(pool_core& pool) { return owner(&create_record<runner>(PLAIT_HERE, pool)); }

runner::runner(pool_core& pool) noexcept
    : step{[](step& self) noexcept { static_cast<runner&>(self).serve(); }}, pool_(pool) {
  runtime_id().store(0, std::memory_order_relaxed);
  // The reference is the pool's. Without `root`, nothing cancels it. Release: as in new_job().
  status().store(status::reference, std::memory_order_release);
  locked = false;
  link = nullptr;
  extras = nullptr;
}

void runner::launch(scheduler& target, task_class as) noexcept {
  traits = 0;
  resume = static_cast<step&>(*this);
  idle_since = 0;
  runtime_id().store(target.id(), std::memory_order_relaxed);
  note_ready(*this);
  // In no submission, which could hold it back: its job may be one that the running ones wait for.
  target.inject(runnable(*this), as, true);
}

runner::usage runner::read_usage() noexcept { return {current.self->hold().cpu_time(), count_own_sleeps()}; }

/// The monitor notices only calls that outlast two of its looks. With shorter ones, a runner would keep its processor,
/// and no more jobs would be in flight than there are processors.
bool runner::leave_processor_if_blocking(nanos elapsed) noexcept {
  if (!usage_at_start_) return false;
  const usage now = read_usage();
  if (now.sleeps == usage_at_start_->sleeps || 2 * (now.cpu_time - usage_at_start_->cpu_time) > elapsed) return false;
  worker& self = *current.self;
  self.release_processor();
  start_coarse_timer(self.hold());
  return true;
}

inline bool runner::should_yield() noexcept {
  worker& self = *current.self;
  const holder& hold = self.hold();
  // A job has blocked, and the next probably will. With a processor, it would need the monitor to take that away again.
  // If it computes instead, the timer signal stops it, as after any unmarked call.
  if (!hold.has_processor() && !hold.is_long()) return false;
  if (current.yield_requested.load(std::memory_order_relaxed) || hold.last_processor()->queue().has_next()) return true;
  ++jobs_in_turn_;
  if (--until_reading_ > 0) return false;
  if (self.shared().simulated() != nullptr) return true;

  const nanos elapsed = monotonic_now() - turn_began_ + 1;
  const nanos in_quarter_turn = jobs_in_turn_ * (tuning::maintenance_period / 4) / elapsed;
  until_reading_ = jobs_per_reading_ =
      static_cast<int>(std::clamp<nanos>(in_quarter_turn, 1, tuning::most_switches_per_round));
  return elapsed >= tuning::maintenance_period && !leave_processor_if_blocking(elapsed);
}

runner::lingering runner::linger() noexcept {
  worker& self = *current.self;
  const global_queue& global = self.shared().global();
  nanos now = monotonic_now();
  if (idle_since == 0) idle_since = now;
  while (may_linger && now - idle_since < tuning::pool_linger) {
    if (!self.hold().has_processor() || self.hold().last_processor()->has_work() || global.has(task_class::woken) ||
        global.has(task_class::ordinary) || self.shared().pool().has_stopped_threads())
      break;
    if (now - turn_began_ >= tuning::maintenance_period) return lingering::must_yield;
    // The thread that would submit the next job may be waiting for this CPU.
    now - idle_since < tuning::pool_poll_interval ? spin_until(now + tuning::pool_poll_interval) : yield_cpu();
    if (pool_.has_news()) return lingering::found_work;
    now = monotonic_now();
  }
  return lingering::gave_up;
}

void runner::serve() noexcept {
  scheduler& shared = current.self->shared();
  pool_core& pool = pool_;
  turn_began_ = monotonic_now();
  jobs_in_turn_ = 0;
  until_reading_ = jobs_per_reading_;
  usage_at_start_.reset();
  if (jobs_per_reading_ == 1 && wants_threads && shared.config().preemption) usage_at_start_ = read_usage();
  for (lingering outcome = lingering::found_work; outcome != lingering::must_yield;) {
    const bool leaves = outcome == lingering::gave_up;
    job_entry* job = pool.take(*this, leaves);
    if (job == nullptr && leaves) {
      current.task = nullptr;  // the pool may be gone, and this with it
      const lease open(current.self->hold());
      return shared.roots().count_finished(open.get(), 1);
    }
    bool yields = false;
    while (job != nullptr) {
      if (!is_plain(*job)) {
        current.task = nullptr;  // as above
        begin_job(*job->task, shared);
        note_ready(*job->task);
        current.successor = job->task;
        return;
      }
      idle_since = 0;
      const bool holds_slot = pool.run_here(*job);
      yields = should_yield();
      job = pool.take_next(*this, holds_slot, !yields);
    }
    outcome = yields ? lingering::must_yield : linger();
  }
  if (monotonic_now() - turn_began_ >= tuning::maintenance_period) current.budget = 0;  // which ends the round
  requeue(static_cast<step&>(*this));
}

}  // namespace plait::detail
