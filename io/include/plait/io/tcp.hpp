#pragma once

#include <plait/io/descriptor_stream.hpp>
#include <plait/io/listener.hpp>
#include <plait/runtime/lowlevel/fallible.hpp>

#include <chrono>
#include <vector>

namespace plait {

/// One TCP connection, with `TCP_NODELAY` on.
class tcp_stream : public io_detail::with_socket_options<descriptor_stream> {
 public:
  tcp_stream() noexcept = default;
  explicit tcp_stream(io_detail::descriptor_handle owned) noexcept : with_socket_options(std::move(owned)) {}

  /// Cancelled: the attempt is dropped.
  static lowlevel::fallible<tcp_stream> connect(address peer);
  /// Connects to the first of `peers` that answers. Each has 250 ms to itself before the next is tried beside it, and
  /// the families take turns. If all fail, the error has the first one's code and names them all.
  static lowlevel::fallible<tcp_stream> connect(std::vector<address> peers);
  /// The same for "host:port", where the host is numeric or a name for `resolve`. The text is copied.
  static lowlevel::fallible<tcp_stream> connect(std::string_view host_and_port);

  /// Takes over a connected TCP socket, and makes it non-blocking and close-on-exec. If it is none, or on any other
  /// failure, throws and leaves it the caller's.
  static tcp_stream adopt(int fd);

  using descriptor_stream::peek;

  address local_address() const;
  /// Known even after a reset, until this side closes.
  address peer_address() const;

  void set_no_delay(bool on);
  /// Probes a connection that has been silent for `idle`, and ends it if the peer stays silent about as long again.
  /// Zero turns probing off. A connection starts with one minute, unless it or its listener was adopted.
  void set_keep_alive(std::chrono::seconds idle);
};

struct listen_options {
  /// Connections that may wait to be accepted. Zero is the most that the system allows.
  quantity backlog = 0;
  /// `SO_REUSEPORT`: listeners that all set it share the port, and the kernel spreads connections among them.
  bool reuse_port = false;
  /// Whether "[::]" leaves out IPv4.
  bool v6_only = false;
};

class tcp_listener : public listener_base {
 public:
  using stream_type = tcp_stream;

  tcp_listener() noexcept = default;

  /// Listens at `where`; port 0 picks a free one. Throws `std::system_error`, which names the address.
  static tcp_listener bind(const address& where, const listen_options& settings = {});
  /// The same for "host:port". A name, such as "localhost", is resolved on this thread, and IPv4 is preferred.
  static tcp_listener bind(std::string_view host_and_port, const listen_options& settings = {});

  /// As `tcp_stream::adopt`, for a socket that listens.
  static tcp_listener adopt(int fd);

  /// Waits for the next connection. Cancelled: none was taken. Threads: any number.
  io_detail::accept_operation<tcp_stream> accept() noexcept { return io_detail::accept_operation<tcp_stream>(ref()); }

  address local_address() const;

 private:
  explicit tcp_listener(io_detail::descriptor_handle owned) : listener_base(std::move(owned)) {}
};

}  // namespace plait
