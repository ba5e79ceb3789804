#pragma once

#include <plait/runtime/clock.hpp>

#include <cstdint>
#include <limits>
#include <string>
#include <system_error>

namespace plait::sync_detail {

[[noreturn]] inline void throw_out_of_range(const char* what, std::int64_t value, std::int64_t least,
                                            std::int64_t most) {
  std::string text = what;
  text += value < least ? " must be at least " : " must be at most ";
  text += std::to_string(value < least ? least : most) + ", but is " + std::to_string(value);
  throw std::system_error(std::make_error_code(std::errc::invalid_argument), text);
}

/// Returns `value`, or throws `std::system_error(invalid_argument)`, with `what` as its name, if it is out of range.
inline std::int64_t require_within(const char* what, std::int64_t value, std::int64_t least,
                                   std::int64_t most = std::numeric_limits<std::int64_t>::max()) {
  if (value < least || value > most) throw_out_of_range(what, value, least, most);
  return value;
}

/// The same for a duration, which `lowlevel::clamp_span` has made zero unless it was positive.
inline steady_clock::duration require_positive(const char* what, steady_clock::duration span) {
  if (span.count() == 0)
    throw std::system_error(std::make_error_code(std::errc::invalid_argument), std::string(what) + " must be positive");
  return span;
}

}  // namespace plait::sync_detail
