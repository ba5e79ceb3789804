#include <plait/runtime/sleep.hpp>

#include "scheduler/worker.hpp"

#include <bit>

namespace plait {
namespace {

/// Null unless the thread belongs to a simulated runtime.
detail::simulation* simulated_world() noexcept {
  return detail::current.self != nullptr ? detail::current.self->shared().simulated() : nullptr;
}

}  // namespace

[[gnu::noinline]] steady_clock::time_point steady_clock::now() noexcept {
  const detail::simulation* world = simulated_world();
  return time_point(duration(world != nullptr ? world->now() : detail::monotonic_now()));
}

sleep_operation::sleep_operation(steady_clock::time_point until, steady_clock::time_point now) noexcept
    : due_(until <= now) {
  deadline = until;
  if (!due_) duration_bits = static_cast<std::uint8_t>(std::bit_width(static_cast<std::uint64_t>((until - now).count())));
}

bool sleep_operation::attempt() noexcept {
  return due_ || (!std::exchange(fresh_, false) && steady_clock::now() >= deadline);
}

[[gnu::noinline]] bool sleep_operation::enlist() noexcept {
  if (deadline == steady_clock::time_point::max()) return true;
  if (detail::simulation* world = simulated_world()) [[unlikely]] {
    world->add(*this);
    return true;
  }
  if (detail::current.self == nullptr) [[unlikely]] {
    // See thread_wait::sleep().
    void*& earliest = wait().task().link;
    if (earliest == nullptr || deadline < static_cast<timer_waiter*>(earliest)->deadline)
      earliest = static_cast<timer_waiter*>(this);
    mark(state::listed);
    return true;
  }
  // A wheel has its own lock, so it does not matter whether the processor is still this worker's.
  detail::worker& self = *detail::current.self;
  detail::processor& home = *self.hold().last_processor();
  processor = static_cast<std::uint16_t>(home.index());
  self.shared().events().set_alarm_by(home.timers().add(*this));
  return true;
}

[[gnu::noinline]] void sleep_operation::delist() noexcept {
  if (detail::simulation* world = simulated_world()) [[unlikely]]
    return world->remove(*this);
  if (detail::current.self == nullptr) [[unlikely]]
    return mark(state::idle);
  detail::current.self->shared().pool().processors()[processor]->timers().remove(*this);
}

void ticker::advance() noexcept {
  const steady_clock::duration late = std::max(steady_clock::now() - next_, steady_clock::duration::zero());
  next_ = lowlevel::later(next_ + (late - late % period_), period_);
}

}  // namespace plait
