// Closing a socket so that what was written to it arrives. src/closing/linger.hpp says how.
#pragma once

#include <plait/io/detail/descriptor.hpp>

#include <chrono>

namespace plait::io_detail {

/// What the peer of a closed stream gets.
enum class close_mode : std::uint8_t {
  clean,            // what was written, and then the end
  failure,          // what was written, and then an error
  relayed_failure,  // the same, but a proxy's peer has only `relay_stall_limit` to make progress in
  abort,            // an error, at once
};

/// How long a close waits for a peer that takes no byte.
inline constexpr std::chrono::seconds stall_limit(10);
inline constexpr std::chrono::seconds relay_stall_limit(1);

/// Closes any descriptor. `unsent` is for a stream socket, which sends those bytes first. It does nothing if the
/// descriptor is closed already.
void close_descriptor(descriptor_ref target, close_mode mode, std::string_view unsent = {}) noexcept;

/// Closes a stream socket, as a failure if a destructor is unwinding or a `write_all` stopped half-way.
void close_destroyed_stream(descriptor_ref socket) noexcept;

/// Whether `target` is an open socket that `close_descriptor` can send `unsent` to.
bool can_linger(descriptor_ref target) noexcept;

/// The bytes written to a socket that its peer has not yet taken; 0 if that is unknown.
std::size_t unacknowledged_bytes(descriptor_ref socket) noexcept;

}  // namespace plait::io_detail
