#pragma once

#include <nlohmann/json.hpp>

namespace plait_trace {

/// A name may have been cut inside a character, or be no UTF-8 at all.
inline std::string text_of(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace plait_trace
