// Clocks and sleeps. All are async-signal-safe.
#pragma once

#include "os/cpu.hpp"

#include <cstdint>
#include <ctime>
#include <limits>

namespace plait::detail {

/// A time on the steady clock, or a duration.
using nanos = std::int64_t;
constexpr nanos microsecond = 1'000;
constexpr nanos millisecond = 1'000'000;
constexpr nanos second = 1'000'000'000;
constexpr nanos never = std::numeric_limits<nanos>::max();

constexpr timespec to_timespec(nanos time) noexcept { return {time / second, time % second}; }

/// Zero if the clock is that of a thread which has ended.
inline nanos read_clock(clockid_t id) noexcept {
  timespec time{};
  clock_gettime(id, &time);
  return time.tv_sec * second + time.tv_nsec;
}

inline nanos monotonic_now() noexcept { return read_clock(CLOCK_MONOTONIC); }

inline bool has_passed(nanos deadline) noexcept { return deadline != never && monotonic_now() >= deadline; }

/// The steady clock as of the kernel's last tick. It is several times cheaper to read.
inline nanos coarse_now() noexcept { return read_clock(CLOCK_MONOTONIC_COARSE); }

inline void sleep_for(nanos duration) noexcept {
  const timespec length = to_timespec(duration);
  nanosleep(&length, nullptr);
}

inline void spin_until(nanos deadline) noexcept {
  while (monotonic_now() < deadline) cpu_relax();
}

}  // namespace plait::detail
