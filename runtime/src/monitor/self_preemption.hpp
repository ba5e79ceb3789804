// The timer signal's handler, in which a thread that computes gives up its processor and sleeps. One thread for each
// processor is then runnable, so the kernel has nothing to choose between.
#pragma once

#include "scheduler/scheduler.hpp"

namespace plait::detail {

/// Once per process. Signals that are not ours go on to the handler that was there.
void install_timer_signal() noexcept;

/// The work that waits for the holder of `subject`, with the reactor's events. None while an idle worker will take it.
/// `has_events` is called only if its answer matters.
template <class HasEvents>
demand demand_for(scheduler& shared, processor& subject, const holder& self, nanos now, HasEvents has_events) noexcept {
  const processor_pool& pool = shared.pool();
  const bool has_sleeper = pool.sleepers() > 0;
  if (has_sleeper && pool.idle() > 0 && subject.index() < pool.procs()) return {};
  demand waiting = shared.queued_demand(subject, self, now);
  waiting.woken = waiting.woken || (!has_sleeper && has_events());
  return waiting;
}

/// Completes `task` from the pool and decides. It asks for a thread if the lack of one is what keeps work waiting.
verdict judge(scheduler& shared, const processor& subject, computing_task task) noexcept;

}  // namespace plait::detail
