#pragma once

#include <cstdint>
#include <system_error>

namespace plait {

/// Why a value could not be sent or received. `closed` also equals `std::errc::broken_pipe`, and the others
/// `std::errc::operation_would_block`.
enum class channel_errc : std::uint8_t { closed = 1, full, empty };

std::error_code make_error_code(channel_errc code) noexcept;

/// Thrown by a send on a closed channel.
class channel_closed : public std::system_error {
 public:
  channel_closed();
};

namespace sync_detail {
[[noreturn]] void throw_channel_closed();
}  // namespace sync_detail

}  // namespace plait

template <>
struct std::is_error_code_enum<plait::channel_errc> : std::true_type {};
