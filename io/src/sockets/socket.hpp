// Creating, adopting and asking about sockets of any kind.
#pragma once

#include <plait/io/buffer.hpp>
#include <plait/io/detail/descriptor.hpp>

#include <chrono>

#include "address/socket_address.hpp"

namespace plait::io_detail {

/// A new socket, non-blocking and close-on-exec. Empty, with the cause in `errno`, if it is refused.
descriptor_handle open_socket(int family, int type, const address& where, std::string_view label = {}) noexcept;

/// Turns `TCP_NODELAY` on. Returns what `system_call` does.
std::int64_t set_no_delay(int fd) noexcept;

/// Turns on `TCP_NODELAY` and keep-alive. A listener's connections inherit both. Returns what `system_call`
/// does.
std::int64_t set_tcp_defaults(int fd) noexcept;

/// As `tcp_stream::set_keep_alive`. Returns what `system_call` does.
std::int64_t set_keep_alive(int fd, std::chrono::seconds idle) noexcept;

/// A socket for an IP address, bound to it, with the options that must come first. Throws.
descriptor_handle bind_ip_socket(int type, const address& where, bool reuse_port, bool v6_only);

/// Makes a bound socket listen. Throws.
void start_listening(const descriptor_handle& socket, quantity backlog);

enum class socket_role : std::uint8_t { connection, listener, datagram };

/// Takes over somebody's socket, after checking that it is what the caller takes it for. Throws.
descriptor_handle adopt_socket(int fd, bool is_unix, socket_role role);

/// Takes over any descriptor, and makes it non-blocking and close-on-exec. Throws.
descriptor_handle adopt_descriptor(int fd, descriptor_kind kind, const address& where, std::string_view label);

/// Takes over the two new descriptors of a pipe or a socket pair. Throws `errno` if they are negative.
std::pair<descriptor_handle, descriptor_handle> own_pair(std::array<int, 2> fds, descriptor_kind kind,
                                                         std::string_view label);

/// One `connect`, of a kind that has its outcome at once.
io_status connect_now(descriptor_ref socket, const socket_address& peer) noexcept;

/// One `sendto`, to the connected peer if `to` is null. Returns what `system_call` does.
std::int64_t send_datagram(int fd, const_buffer bytes, const socket_address* to) noexcept;

/// `getsockname` and `getpeername`. They throw.
socket_address local_name(descriptor_ref socket);
socket_address peer_name(descriptor_ref socket);

/// Throws the failure of a call on `target`, if `result`, from `system_call`, is one.
void require(std::int64_t result, const char* operation, descriptor_ref target);

}  // namespace plait::io_detail
