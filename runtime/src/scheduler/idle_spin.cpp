#include <plait/runtime/lowlevel/budget.hpp>

#include "scheduler/worker.hpp"

namespace plait::lowlevel {

[[gnu::noinline]] bool idle_spin::pause() noexcept {
  using namespace detail;
  if (++pauses_ > tuning::most_idle_pauses) return false;
  if (worker* self = current.self) {
    const bool has_work = self->hold().last_processor()->has_work() || self->shared().global().has_work();
    if (has_work || current.yield_requested.load(std::memory_order_relaxed)) return false;
    charge_budget(cost::stream_call);
  }
  spin_until(monotonic_now() + tuning::idle_pause);
  return true;
}

}  // namespace plait::lowlevel
