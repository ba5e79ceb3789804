#pragma once

#include <cstdint>

namespace plait {

/// What a waiting task waits for.
enum class wait_reason : std::uint8_t { none, timer, network, channel, lock, event, join, children, select, other };

}  // namespace plait
