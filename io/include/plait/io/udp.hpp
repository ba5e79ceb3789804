#pragma once

#include <plait/io/detail/datagram.hpp>

namespace plait {

struct udp_options {
  /// `SO_REUSEPORT`: sockets that all set it share the port, and the kernel spreads senders among them.
  bool reuse_port = false;
  /// Whether "[::]" leaves out IPv4.
  bool v6_only = false;
};

class udp_socket : public io_detail::datagram_socket<address> {
 public:
  udp_socket() noexcept = default;

  /// As `tcp_listener::bind`.
  static udp_socket bind(const address& where, const udp_options& settings = {});
  static udp_socket bind(std::string_view host_and_port, const udp_options& settings = {});
  /// As `tcp_stream::adopt`.
  static udp_socket adopt(int fd);

  /// Makes `peer` the target of `send`, and the only sender heard. If nobody listens there, a later operation fails
  /// with `std::errc::connection_refused`.
  void connect(const address& peer);

  io_detail::send_datagram_operation send_to(io_detail::write_argument bytes PLAIT_LIFETIMEBOUND, const address& to) {
    return {ref(), bytes, to};
  }

  address local_address() const;
  address peer_address() const;

  void set_broadcast(bool on);
  /// Hears a multicast group, whose port is ignored, on the interface of that index, or on the default one.
  void join_group(const address& group, unsigned interface = 0);

 private:
  explicit udp_socket(io_detail::descriptor_handle owned) noexcept : datagram_socket(std::move(owned)) {}
};

}  // namespace plait
