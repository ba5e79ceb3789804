#pragma once

#include <plait/runtime/clock.hpp>

namespace plait {

/// A duration in any unit, where one too long to count means for ever.
class time_limit {
 public:
  constexpr time_limit() noexcept = default;
  template <class Rep, class Period>
  constexpr time_limit(std::chrono::duration<Rep, Period> span) noexcept : span_(lowlevel::clamp_span(span)) {}
  constexpr steady_clock::duration span() const noexcept { return span_; }

 private:
  steady_clock::duration span_ = steady_clock::duration::max();
};

}  // namespace plait
