// A processor's timers: a hierarchical wheel that any thread may use. Adding and removing take constant time.
//
// A timer is filed at the level of the highest base-64 digit in which its tick differs from `elapsed_`, in the slot of
// that digit. Each slot knows its earliest tick, so the wheel is looked at only when a timer is due, never just to
// refile.
//
// Invariants: no timer's tick is before `elapsed_`; a timer's digits above its level are those of `elapsed_`.
#pragma once

#include <plait/runtime/sleep.hpp>

#include "os/clock.hpp"
#include "os/guarded.hpp"

#include <array>

namespace plait::detail {

/// The wheel itself, for one thread at a time.
class timer_slots {
 public:
  /// `never` if there is no timer.
  nanos earliest() const noexcept;
  /// Returns when the timer will fire.
  nanos add(timer_waiter& timer) noexcept;
  /// True if that emptied its slot.
  bool remove(timer_waiter& timer) noexcept;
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
    // Each timer of a long list is a cache miss, so each tells of the eighth after it. The last few cannot yet.
    timer_waiter* unhinted = nullptr;
    int unhinted_count = 0;
  };

  std::uint64_t tick_of(const timer_waiter& timer) const noexcept;
  /// Moves at most `most` timers of a slot to lower levels, in order, and returns their number.
  int refile(slot& from, int most) noexcept;
  std::size_t earliest_slot() const noexcept;

  std::uint64_t elapsed_ = 0;
  std::uint32_t occupied_levels_ = 0;
  std::array<std::uint64_t, levels> occupied_{};
  std::array<slot, no_slot> slots_{};
};

class alignas(cache_line) timer_wheel {
 public:
  /// No timer is due before this.
  nanos next_deadline() const noexcept { return next_deadline_.load(std::memory_order_seq_cst); }

  /// Returns the new `next_deadline()` if this timer has brought it forward, and else `never`.
  nanos add(timer_waiter& timer) noexcept;
  void remove(timer_waiter& timer) noexcept;

  /// Ends the waits of timers that are due, in order. It stops after a bounded amount of work.
  void expire(nanos now, lowlevel::wake_list& wakes) noexcept;

 private:
  std::atomic<nanos> next_deadline_{never};
  guarded<timer_slots> slots_;
};

}  // namespace plait::detail
