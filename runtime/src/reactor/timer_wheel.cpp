#include "reactor/timer_wheel.hpp"

#include <algorithm>
#include <bit>

namespace plait::detail {

std::uint64_t timer_slots::tick_of(const timer_waiter& timer) const noexcept {
  // So that neighbours share a wake-up, a timer is rounded up by at most a 256th of its duration, and at most 131 µs.
  const std::uint64_t grain = (std::uint64_t{1} << std::clamp(timer.duration_bits - 9, tick_shift, 17)) - 1;
  const auto deadline = static_cast<std::uint64_t>(timer.deadline.time_since_epoch().count());
  const std::uint64_t rounded = std::min<std::uint64_t>((deadline + grain) & ~grain, never);
  return std::max(rounded >> tick_shift, elapsed_);
}

nanos timer_slots::add(timer_waiter& timer) noexcept {
  const std::uint64_t tick = tick_of(timer);
  const auto level = static_cast<std::size_t>(std::bit_width((tick ^ elapsed_) | 1) - 1) / digit_bits;
  const std::size_t digit = (tick >> level * digit_bits) % slots_per_level;
  timer.slot = static_cast<std::uint16_t>(level * slots_per_level + digit);
  slot& to = slots_[timer.slot];
  to.earliest = to.timers.empty() ? tick : std::min(to.earliest, tick);
  to.timers.push_back(timer);
  if (to.unhinted == nullptr) {
    to.unhinted = &timer;
    to.unhinted_count = 1;
  } else if (to.unhinted_count < 8) {
    ++to.unhinted_count;
  } else {
    to.unhinted->later = static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(&timer));
    to.unhinted = to.timers.after(*to.unhinted);
  }
  occupied_[level] |= std::uint64_t{1} << digit;
  occupied_levels_ |= 1U << level;
  return static_cast<nanos>(tick << tick_shift);
}

bool timer_slots::remove(timer_waiter& timer) noexcept {
  slot& from = slots_[timer.slot];
  if (&timer == from.unhinted) from.unhinted = nullptr;
  from.timers.remove(timer);
  if (!from.timers.empty()) return false;
  const std::size_t level = timer.slot / slots_per_level;
  occupied_[level] &= ~(std::uint64_t{1} << timer.slot % slots_per_level);
  if (occupied_[level] == 0) occupied_levels_ &= ~(1U << level);
  return true;
}

std::size_t timer_slots::earliest_slot() const noexcept {
  std::size_t best = no_slot;
  for (std::uint32_t rest = occupied_levels_; rest != 0; rest &= rest - 1) {
    const auto level = static_cast<std::size_t>(std::countr_zero(rest));
    const std::size_t first = level * slots_per_level + static_cast<std::size_t>(std::countr_zero(occupied_[level]));
    if (best == no_slot || slots_[first].earliest <= slots_[best].earliest) best = first;
  }
  return best;
}

nanos timer_slots::earliest() const noexcept {
  const std::size_t first = earliest_slot();
  return first == no_slot ? never : static_cast<nanos>(slots_[first].earliest << tick_shift);
}

int timer_slots::refile(slot& from, int most) noexcept {
  int count = 0;
  for (; count < most && !from.timers.empty(); ++count) {
    timer_waiter& timer = *from.timers.front();
    const std::uintptr_t high_half = reinterpret_cast<std::uintptr_t>(&timer) >> 32 << 32;
    prefetch_to_write(reinterpret_cast<const void*>(high_half | timer.later), sizeof timer - 1);
    remove(timer);
    add(timer);
    if (timer.slot < slots_per_level) prefetch_to_write(&timer.wait().task());
  }
  return count;
}

void timer_slots::expire(nanos now, lowlevel::wake_list& wakes) noexcept {
  for (int steps_left = 4096; steps_left > 0;) {
    const std::size_t first = earliest_slot();
    if (first == no_slot || slots_[first].earliest > static_cast<std::uint64_t>(now) >> tick_shift) break;
    slot& due = slots_[first];
    elapsed_ = due.earliest;
    const bool fires = first < slots_per_level || due.timers.front() == due.timers.back();
    if (!fires || tick_of(*due.timers.front()) != elapsed_) {
      steps_left -= refile(due, steps_left);
      continue;
    }
    for (; steps_left > 0 && !due.timers.empty(); --steps_left) {
      timer_waiter& timer = *due.timers.front();
      remove(timer);
      wakes.wake(timer);
    }
  }
}

nanos timer_wheel::add(timer_waiter& timer) noexcept {
  const auto slots = slots_.lock();
  const nanos deadline = slots->add(timer);
  timer.mark(lowlevel::waiter::state::listed);
  if (deadline >= next_deadline_.load(std::memory_order_relaxed)) return never;
  // Sequentially consistent: either scheduler::handle_alarm() sees this, or our caller sees that the alarm is unset.
  next_deadline_.store(deadline, std::memory_order_seq_cst);
  return deadline;
}

void timer_wheel::remove(timer_waiter& timer) noexcept {
  const auto slots = slots_.lock();
  if (timer.current() != lowlevel::waiter::state::listed) return;
  if (slots->remove(timer)) next_deadline_.store(slots->earliest(), std::memory_order_relaxed);
  timer.mark(lowlevel::waiter::state::idle);
}

void timer_wheel::expire(nanos now, lowlevel::wake_list& wakes) noexcept {
  if (next_deadline() > now) return;
  const auto slots = slots_.lock();
  slots->expire(now, wakes);
  next_deadline_.store(slots->earliest(), std::memory_order_relaxed);
}

}  // namespace plait::detail
