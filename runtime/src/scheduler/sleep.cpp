#include <plait/runtime/sleep.hpp>

#include "scheduler/worker.hpp"

#include <algorithm>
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
  if (due_) return;
  span_ = until - now;
  duration_bits = static_cast<std::uint8_t>(std::bit_width(static_cast<std::uint64_t>((until - now).count())));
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

steady_clock::time_point clock_sleep_operation::estimate() const noexcept {
  return simulated_world() != nullptr ? deadline : lowlevel::deadline_after(when_ - now_());
}

bool clock_sleep_operation::read_clock() noexcept {
  // Only the steady clock is simulated, so there the deadline stays as it was first estimated.
  if (simulated_world() != nullptr) return steady_clock::now() >= deadline;
  const exact_time left = when_ - now_();
  const bool due = !(left.count() > 0);
  // Once it has passed, it must not move later: a `failure_observer` compares it with the time at which a wait ended.
  deadline =
      due ? std::min(deadline, steady_clock::now() - lowlevel::clamp_span(-left)) : lowlevel::deadline_after(left);
  return due;
}

[[gnu::noinline]] bool clock_sleep_operation::begin_wait(lowlevel::ticket wait) noexcept {
  using namespace std::chrono_literals;
  const bool simulated = simulated_world() != nullptr;
  // A clock that is coarse, or has stopped, would otherwise be read in a tight loop just before its time.
  if (timer_ && timer_->end_wait()) least_wait_ = std::clamp<steady_clock::duration>(2 * least_wait_, 50us, 10ms);
  timer_.reset();

  // Listed before the clock is read, so that no change falls between the two.
  change_.bind(wait);
  const bool hears_changes = simulated || (detail::current.self != nullptr &&
                                           detail::current.self->shared().events().clock_changes().add(change_));
  if (read_clock()) return false;

  const steady_clock::time_point now = steady_clock::now();
  const steady_clock::time_point latest = hears_changes ? steady_clock::time_point::max() : now + 1s;
  return timer_.emplace(std::clamp(deadline, now + least_wait_, latest), now).begin_wait(wait);
}

[[gnu::noinline]] bool clock_sleep_operation::end_wait() noexcept {
  if (timer_) timer_->end_wait();
  if (change_.current() == lowlevel::waiter::state::listed)
    detail::current.self->shared().events().clock_changes().remove(change_);
  return due_;
}

void clock_sleep_operation::restart() {
  if (change_.current() == lowlevel::waiter::state::listed)
    lowlevel::throw_misuse("another task is still waiting for this operation");
  due_ = false;
}

void ticker::advance() noexcept {
  const steady_clock::duration late = std::max(steady_clock::now() - next_, steady_clock::duration::zero());
  next_ = lowlevel::later(next_ + (late - late % period_), period_);
}

}  // namespace plait
