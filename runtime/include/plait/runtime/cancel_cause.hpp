#pragma once

#include <cstdint>
#include <string_view>

namespace plait {

/// Why a task was cancelled.
enum class cancel_cause : std::uint8_t {
  none,
  deadline,        // an enclosing `timeout` ran out
  failed_sibling,  // another task of an enclosing `scope`, `when_all` or loop threw
  request,         // `cancel()` on a handle or a group, a stop token, or the end of a `race`
  shutdown,        // its runtime is stopping
};

/// The enumerator's name.
std::string_view to_string(cancel_cause cause) noexcept;

}  // namespace plait
