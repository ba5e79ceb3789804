#include <plait/io/tcp.hpp>

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "address/resolver.hpp"
#include "descriptor/descriptor.hpp"
#include "sockets/socket.hpp"

namespace plait {

tcp_stream tcp_stream::adopt(int fd) {
  return tcp_stream(io_detail::adopt_socket(fd, false, io_detail::socket_role::connection));
}

address tcp_stream::local_address() const { return io_detail::local_name(ref()).ip(); }

address tcp_stream::peer_address() const { return io_detail::descriptor_hold(ref(), "get the peer of")->where; }

void tcp_stream::set_no_delay(bool on) { set_option(IPPROTO_TCP, TCP_NODELAY, on ? 1 : 0); }

void tcp_stream::set_keep_alive(std::chrono::seconds idle) {
  constexpr const char* operation = "set an option of";
  const io_detail::descriptor_hold hold(ref(), operation);
  io_detail::require(io_detail::set_keep_alive(hold->fd, idle), operation, ref());
}

tcp_listener tcp_listener::bind(const address& where, const listen_options& settings) {
  io_detail::descriptor_handle socket =
      io_detail::bind_ip_socket(SOCK_STREAM, where, settings.reuse_port, settings.v6_only);
  io_detail::start_listening(socket, settings.backlog);
  return tcp_listener(std::move(socket));
}

tcp_listener tcp_listener::bind(std::string_view host_and_port, const listen_options& settings) {
  return bind(io_detail::resolve_for_binding(host_and_port), settings);
}

tcp_listener tcp_listener::adopt(int fd) {
  tcp_listener created{io_detail::descriptor_handle()};  // first, since it allocates
  created.own(io_detail::adopt_socket(fd, false, io_detail::socket_role::listener));
  return created;
}

address tcp_listener::local_address() const { return io_detail::local_name(ref()).ip(); }

}  // namespace plait
