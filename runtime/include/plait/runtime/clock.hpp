#pragma once

#include <plait/runtime/lowlevel/compiler.hpp>

#include <chrono>
#include <ratio>

namespace plait {

/// The clock of every timer. Its time points are those of `std::chrono::steady_clock`.
struct steady_clock {
  using duration = std::chrono::steady_clock::duration;
  using rep = duration::rep;
  using period = duration::period;
  using time_point = std::chrono::steady_clock::time_point;
  static constexpr bool is_steady = true;
  static time_point now() noexcept;
};

namespace lowlevel {

/// `span` in the clock's unit: rounded up, at least zero, and at most `duration::max()`, which means for ever.
template <class Rep, class Period>
constexpr steady_clock::duration clamp_span(std::chrono::duration<Rep, Period> span) noexcept {
  constexpr std::chrono::duration<double> longest(9e9);  // a little less than the unit can hold
  const std::chrono::duration<double> rough = span;
  if (!(rough.count() > 0)) return {};
  if (rough >= longest) return steady_clock::duration::max();
  if constexpr (std::ratio_divide<Period, steady_clock::period>::den == 1) {
    return std::chrono::ceil<steady_clock::duration>(span);
  } else {
    return std::chrono::ceil<steady_clock::duration>(std::chrono::duration<long double, Period>(span));
  }
}

/// `from + span`, or `time_point::max()` if that would overflow.
constexpr steady_clock::time_point later(steady_clock::time_point from, steady_clock::duration span) noexcept {
  return from > steady_clock::time_point::max() - span ? steady_clock::time_point::max() : from + span;
}

template <class Rep, class Period>
steady_clock::time_point deadline_after(std::chrono::duration<Rep, Period> span) noexcept {
  return later(steady_clock::now(), clamp_span(span));
}

/// A time on any clock as one on the steady clock. Later changes to the other clock are not followed.
template <class Clock, class Duration>
steady_clock::time_point deadline_at(std::chrono::time_point<Clock, Duration> when) noexcept {
  if constexpr (std::is_same_v<Clock, steady_clock::time_point::clock>) {
    return steady_clock::time_point(clamp_span(when.time_since_epoch()));
  } else {
    using wide = std::chrono::duration<long double, std::nano>;
    return deadline_after(wide(when.time_since_epoch()) - wide(Clock::now().time_since_epoch()));
  }
}

}  // namespace lowlevel
}  // namespace plait
