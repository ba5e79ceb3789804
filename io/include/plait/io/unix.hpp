// Unix sockets. A path that starts with '@' is in Linux's abstract namespace, and leaves no file. Any other stays
// behind after the close; binding replaces such a leftover, and never a socket in use or a file of another kind.
#pragma once

#include <plait/io/descriptor_stream.hpp>
#include <plait/io/detail/datagram.hpp>
#include <plait/io/listener.hpp>
#include <plait/io/path.hpp>
#include <plait/runtime/lowlevel/fallible.hpp>

namespace plait {

/// Who created the other end of a Unix socket.
struct credentials {
  int process = 0;
  unsigned user = 0;
  unsigned group = 0;
};

class unix_stream : public io_detail::with_socket_options<descriptor_stream> {
 public:
  unix_stream() noexcept = default;
  explicit unix_stream(io_detail::descriptor_handle owned) noexcept : with_socket_options(std::move(owned)) {}

  /// Waits while the listener's backlog is full. Cancelled: no connection was made.
  static lowlevel::fallible<unix_stream> connect(file_path path);
  /// Two streams connected to each other.
  static std::pair<unix_stream, unix_stream> pair();
  /// As `tcp_stream::adopt`.
  static unix_stream adopt(int fd);

  using descriptor_stream::peek;

  credentials peer_credentials() const;
};

class unix_listener : public listener_base {
 public:
  using stream_type = unix_stream;

  unix_listener() noexcept = default;

  /// `backlog` is as in `listen_options`. Throws `std::system_error`, which names the path.
  static unix_listener bind(const file_path& path, quantity backlog = 0);
  static unix_listener adopt(int fd);

  /// Waits for the next connection. Cancelled: none was taken. Threads: any number.
  io_detail::accept_operation<unix_stream> accept() noexcept { return io_detail::accept_operation<unix_stream>(ref()); }

  std::string local_path() const;

 private:
  explicit unix_listener(io_detail::descriptor_handle owned) : listener_base(std::move(owned)) {}
};

/// A sender that has no name is reported as an empty path.
class unix_datagram : public io_detail::datagram_socket<std::string> {
 public:
  unix_datagram() noexcept = default;

  static unix_datagram bind(const file_path& path);
  /// A socket with no name, which can send but not be answered.
  static unix_datagram unbound();
  static std::pair<unix_datagram, unix_datagram> pair();
  static unix_datagram adopt(int fd);

  /// Makes `peer` the target of `send`.
  void connect(const file_path& peer);

  /// Waits while the receiver's queue is full. The kernel announces room only to a connected socket, so this looks
  /// again at growing intervals: prefer `connect` and `send` for a steady flow. Cancelled: nothing was sent.
  lowlevel::fallible<> send_to(io_detail::write_argument bytes PLAIT_LIFETIMEBOUND, file_path to);

  std::string local_path() const;

 private:
  explicit unix_datagram(io_detail::descriptor_handle owned) noexcept : datagram_socket(std::move(owned)) {}
};

}  // namespace plait
