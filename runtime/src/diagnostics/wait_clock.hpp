// The clock by which a dump tells how long tasks have waited. A task that parks notes a *stamp* of 16 bits in its
// record. It copies that from a variable which the monitors keep up to date, and so reads no clock.
//
// A fine stamp counts tenths of a second, and its 15 bits last 54 minutes. Before they run out, a sweep gives coarse
// stamps to the tasks that have waited half as long. Those have the top bit set, count tens of minutes, and last 227
// days.
#pragma once

#include <plait/runtime/detail/context.hpp>

#include "os/clock.hpp"

namespace plait::detail {

/// What stamps stand for. Times are in ticks of the steady clock.
class stamp_scale {
 public:
  static constexpr nanos tick = 100 * millisecond;
  static constexpr std::int64_t ticks_per_coarse = 6000;
  static constexpr std::uint16_t range = 1U << 15;

  /// No fine stamp is from before `oldest`.
  explicit stamp_scale(std::int64_t oldest) noexcept : oldest_(oldest) {}

  static std::uint16_t fine(std::int64_t time) noexcept { return static_cast<std::uint16_t>(time % range); }
  bool reaches(std::int64_t time) const noexcept { return time - oldest_ < range; }

  /// What `oldest` becomes by a sweep at `now`, and what `stamp` does.
  static std::int64_t oldest_after_sweep(std::int64_t now) noexcept { return now - range / 2; }
  std::uint16_t swept(std::uint16_t stamp, std::int64_t now) const noexcept {
    if (stamp >= range || time_of(stamp, now) >= oldest_after_sweep(now)) return stamp;
    return static_cast<std::uint16_t>(range | fine((time_of(stamp, now) + ticks_per_coarse / 2) / ticks_per_coarse));
  }

  std::int64_t time_of(std::uint16_t stamp, std::int64_t now) const noexcept {
    if (stamp < range) return oldest_ + ((stamp - oldest_) & (range - 1));
    const std::int64_t present = now / ticks_per_coarse;
    return (present - ((present - stamp) & (range - 1))) * ticks_per_coarse;
  }

 private:
  std::int64_t oldest_;
};

/// In ticks. gdb reads both.
struct wait_clock_state {
  std::atomic<std::int64_t> oldest{-1};  // as in `stamp_scale`; negative until the clock is first read
  std::atomic<std::int64_t> latest{0};   // about when it was last read
};
extern wait_clock_state wait_clock;

/// The present time, in ticks.
std::int64_t read_wait_clock() noexcept;

/// When a task that is parked began to wait, in ticks.
std::int64_t parked_since(task_record& task) noexcept;

}  // namespace plait::detail
