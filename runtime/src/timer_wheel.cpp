#include "timer_wheel.hpp"

#include <algorithm>
#include <bit>

namespace plait::detail {
namespace {

constexpr std::size_t crowd = 1024;

/// Half an address is enough for a hint.
std::uint32_t place_of(const timer_waiter& timer) noexcept {
  return static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(&timer) / alignof(timer_waiter));
}

const void* forerunner_of(const timer_waiter& timer) noexcept {
  const std::intptr_t distance = static_cast<std::int32_t>(timer.forerunner - place_of(timer));
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<const void*>(reinterpret_cast<std::intptr_t>(&timer) +
                                       distance * std::intptr_t{alignof(timer_waiter)});
}

}  // namespace

std::uint64_t timer_wheel::tick_of(const timer_waiter& timer) const noexcept {
  const auto deadline = static_cast<std::uint64_t>(timer.deadline.time_since_epoch().count());
  const std::uint64_t grain = (std::uint64_t{1} << timer.slack) - 1;
  const std::uint64_t rounded = std::min<std::uint64_t>((deadline + grain) & ~grain, never);
  return std::max(rounded >> tick_shift, elapsed_);
}

void timer_wheel::file(timer_waiter& timer, std::uint64_t tick, bool at_front) noexcept {
  const auto level = static_cast<std::size_t>(std::bit_width((tick ^ elapsed_) | 1) - 1) / digit_bits;
  const std::size_t digit = (tick >> level * digit_bits) % slots_per_level;
  timer.slot = static_cast<std::uint16_t>(level * slots_per_level + digit);
  slot& to = slots_[timer.slot];
  to.earliest = to.timers.empty() ? tick : std::min(to.earliest, tick);
  at_front ? to.timers.push_front(timer) : to.timers.push_back(timer);
  if (level > 0) {
    trail& latest = trails_[timer.slot % trails_.size()];
    timer.forerunner = std::exchange(latest.places[latest.turn++ % latest.places.size()], place_of(timer));
    filled_at_front_[timer.slot] = at_front;
  }
  ++count_;
  occupied_[level] |= std::uint64_t{1} << digit;
  occupied_levels_ |= 1U << level;
}

bool timer_wheel::unfile(timer_waiter& timer) noexcept {
  slot& from = slots_[timer.slot];
  from.timers.remove(timer);
  --count_;
  if (!from.timers.empty()) return false;
  const std::size_t level = timer.slot / slots_per_level;
  occupied_[level] &= ~(std::uint64_t{1} << timer.slot % slots_per_level);
  if (occupied_[level] == 0) occupied_levels_ &= ~(1U << level);
  return true;
}

std::size_t timer_wheel::earliest_slot() const noexcept {
  std::size_t best = no_slot;
  for (std::uint32_t rest = occupied_levels_; rest != 0; rest &= rest - 1) {
    const auto level = static_cast<std::size_t>(std::countr_zero(rest));
    const std::size_t first = level * slots_per_level + static_cast<std::size_t>(std::countr_zero(occupied_[level]));
    if (best == no_slot || slots_[first].earliest <= slots_[best].earliest) best = first;
  }
  return best;
}

void timer_wheel::publish_next_deadline() noexcept {
  const std::size_t first = earliest_slot();
  next_deadline_.store(first == no_slot ? never : static_cast<nanos>(slots_[first].earliest << tick_shift),
                       std::memory_order_relaxed);
}

nanos timer_wheel::add(timer_waiter& timer) noexcept {
  const lowlevel::spin_guard guard(lock_);
  // A 256th of the span, up to 131 µs. In a crowd, whose wake-ups would add up, a 64th and 262 µs.
  timer.slack = static_cast<std::uint8_t>(count_ < crowd ? std::clamp(timer.span_bits - 9, tick_shift, 17)
                                                         : std::clamp(timer.span_bits - 7, tick_shift, 18));
  const std::uint64_t tick = tick_of(timer);
  file(timer, tick, false);
  timer.mark(lowlevel::waiter::state::listed);
  const auto deadline = static_cast<nanos>(tick << tick_shift);
  if (deadline >= next_deadline_.load(std::memory_order_relaxed)) return never;
  // Sequentially consistent: either scheduler::expire_timers() sees this, or our caller sees that the alarm is unset.
  next_deadline_.store(deadline, std::memory_order_seq_cst);
  return deadline;
}

void timer_wheel::remove(timer_waiter& timer) noexcept {
  const lowlevel::spin_guard guard(lock_);
  if (timer.current() != lowlevel::waiter::state::listed) return;
  if (unfile(timer)) publish_next_deadline();
  timer.mark(lowlevel::waiter::state::idle);
}

int timer_wheel::refile(std::size_t index, int most) noexcept {
  const lowlevel::intrusive_list<timer_waiter>& timers = slots_[index].timers;
  const bool from_front = filled_at_front_[index];
  int count = 0;
  for (; count < most && !timers.empty(); ++count) {
    timer_waiter& timer = *(from_front ? timers.front() : timers.back());
    prefetch_to_write(forerunner_of(timer), sizeof timer - 1);
    unfile(timer);
    file(timer, tick_of(timer), !from_front);
    if (timer.slot < slots_per_level) prefetch_to_write(&timer.wait().task());
  }
  return count;
}

void timer_wheel::expire(nanos now, lowlevel::wake_list& wakes) noexcept {
  if (next_deadline() > now) return;
  const lowlevel::spin_guard guard(lock_);
  for (int steps_left = 4096; steps_left > 0;) {
    const std::size_t first = earliest_slot();
    if (first == no_slot || slots_[first].earliest > static_cast<std::uint64_t>(now) >> tick_shift) break;
    slot& due = slots_[first];
    elapsed_ = due.earliest;
    const bool fires = first < slots_per_level || due.timers.front() == due.timers.back();
    if (!fires || tick_of(*due.timers.front()) != elapsed_) {
      steps_left -= refile(first, steps_left);
      continue;
    }
    for (; steps_left > 0 && !due.timers.empty(); --steps_left) {
      timer_waiter& timer = *due.timers.front();
      unfile(timer);
      wakes.wake(timer);
    }
  }
  publish_next_deadline();
}

}  // namespace plait::detail
