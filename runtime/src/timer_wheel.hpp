// A processor's timers: a hierarchical wheel that any thread may use. Adding and removing take constant time.
//
// A timer is filed at the level of the highest base-64 digit in which its tick differs from `elapsed_`, in the slot of
// that digit. Each slot knows its earliest tick, so the wheel is looked at only when a timer is due, never just to
// refile.
//
// A long list has left the cache when its time comes. So each timer remembers where one that was filed a little earlier
// lies, and a list is refiled from the end at which it was filled: the misses then overlap.
//
// Invariants: no timer's tick is before `elapsed_`; a timer's digits above its level are those of `elapsed_`.
#pragma once

#include <plait/runtime/lowlevel/spin_lock.hpp>
#include <plait/runtime/sleep.hpp>

#include "system.hpp"

#include <array>

namespace plait::detail {

class alignas(cache_line) timer_wheel {
 public:
  /// No timer is due before this.
  nanos next_deadline() const noexcept { return next_deadline_.load(std::memory_order_seq_cst); }

  /// Gives the new `next_deadline()` if this timer has brought it forward, and else `never`.
  nanos add(timer_waiter& timer) noexcept;
  void remove(timer_waiter& timer) noexcept;

  /// Ends the waits of timers that are due, in order. It stops after a bounded amount of work.
  void expire(nanos now, lowlevel::wake_list& wakes) noexcept;

 private:
  static constexpr int tick_shift = 12;  // 4 µs
  static constexpr std::size_t digit_bits = 6;
  static constexpr std::size_t slots_per_level = 1 << digit_bits;
  static constexpr std::size_t levels = 9;
  static constexpr std::size_t no_slot = levels * slots_per_level;

  struct slot {
    lowlevel::intrusive_list<timer_waiter> timers;
    std::uint64_t earliest = 0;  // a lower bound, as removal leaves it
  };

  /// The timers that were last filed under one digit, at an odd level or an even one.
  struct trail {
    std::array<std::uint32_t, 16> places{};
    std::uint32_t turn = 0;
  };

  std::uint64_t tick_of(const timer_waiter& timer) const noexcept;
  void file(timer_waiter& timer, std::uint64_t tick, bool at_front) noexcept;
  /// Moves at most `most` timers of a slot to lower levels, in order, and gives their number.
  int refile(std::size_t index, int most) noexcept;
  /// True if that emptied its slot.
  bool unfile(timer_waiter& timer) noexcept;
  std::size_t earliest_slot() const noexcept;
  void publish_next_deadline() noexcept;

  lowlevel::spin_lock lock_;
  std::atomic<nanos> next_deadline_{never};
  std::uint64_t elapsed_ = 0;
  std::size_t count_ = 0;
  std::uint32_t occupied_levels_ = 0;
  std::array<std::uint64_t, levels> occupied_{};
  std::array<slot, no_slot> slots_{};
  std::array<bool, no_slot> filled_at_front_{};
  std::array<trail, 2 * slots_per_level> trails_{};
};

}  // namespace plait::detail
