// Checks of the server's and the client's options. Each throws `std::system_error(invalid_argument)`.
#pragma once

#include <plait/io/time_limit.hpp>

#include "message/text.hpp"

namespace plait::http::internal {

inline constexpr std::int64_t least_header_limit = 256;
inline constexpr std::int64_t most_header_limit = 16 << 20;

inline void require_within(const std::string& option, std::int64_t value, std::int64_t least,
                           std::int64_t most = INT64_MAX) {
  if (value < least) throw_invalid("the option " + option + " must be at least " + std::to_string(least));
  if (value > most) throw_invalid("the option " + option + " must be at most " + std::to_string(most));
}

inline void require_positive(const std::string& option, time_limit limit) {
  if (limit.span().count() == 0) throw_invalid("the option " + option + " must be positive; {} is no limit");
}

}  // namespace plait::http::internal
