#include <plait/io/udp.hpp>

#include <netinet/in.h>

#include <cstring>

#include "address/resolver.hpp"
#include "descriptor/descriptor.hpp"
#include "sockets/socket.hpp"

namespace plait::io_detail {

bool datagram_waiter::attempt() noexcept {
  return attempt_call([this](int fd) -> std::int64_t {
    auto* name = reinterpret_cast<sockaddr*>(name_.data());
    name_size_ = static_cast<socklen_t>(name_.size());
    const std::int64_t length = system_call(
        [&] { return ::recvfrom(fd, buffer_.data(), buffer_.size(), MSG_DONTWAIT | MSG_TRUNC, name, &name_size_); });
    if (length < 0) return length;
    length_ = static_cast<std::size_t>(length);
    return must_fit_ && length_ > buffer_.size() ? -EMSGSIZE : length;
  });
}

void datagram_waiter::sender(address& into) const noexcept {
  into = socket_address(reinterpret_cast<const sockaddr*>(name_.data()), name_size_).ip();
}

void datagram_waiter::sender(std::string& into) const {
  into = socket_address(reinterpret_cast<const sockaddr*>(name_.data()), name_size_).path();
}

bool send_datagram_operation::attempt() noexcept {
  return attempt_call([this](int fd) {
    if (!to_) return send_datagram(fd, bytes_, nullptr);
    const socket_address name(*to_);
    return send_datagram(fd, bytes_, &name);
  });
}

void send_datagram_operation::fail_to_send() const {
  throw to_ ? io_error(status_, "send to", to_->to_string()) : io_error(status_, "send on", name_of(target_));
}

}  // namespace plait::io_detail

namespace plait {

udp_socket udp_socket::bind(const address& where, const udp_options& settings) {
  return udp_socket(io_detail::bind_ip_socket(SOCK_DGRAM, where, settings.reuse_port, settings.v6_only));
}

udp_socket udp_socket::bind(std::string_view host_and_port, const udp_options& settings) {
  return bind(io_detail::resolve_for_binding(host_and_port), settings);
}

udp_socket udp_socket::adopt(int fd) {
  return udp_socket(io_detail::adopt_socket(fd, false, io_detail::socket_role::datagram));
}

void udp_socket::connect(const address& peer) {
  const io_detail::io_status status = io_detail::connect_now(ref(), io_detail::socket_address(peer));
  if (status.failed()) throw io_detail::io_error(status, "connect to", peer.to_string());
}

address udp_socket::local_address() const { return io_detail::local_name(ref()).ip(); }
address udp_socket::peer_address() const { return io_detail::peer_name(ref()).ip(); }

void udp_socket::set_broadcast(bool on) { set_option(SOL_SOCKET, SO_BROADCAST, on ? 1 : 0); }

void udp_socket::join_group(const address& group, unsigned interface) {
  const io_detail::socket_address name(group);
  group_req request{.gr_interface = interface};
  std::memcpy(&request.gr_group, name.raw(), name.size());
  const int level = group.is_v6() ? IPPROTO_IPV6 : IPPROTO_IP;
  io_detail::set_socket_option(ref(), level, MCAST_JOIN_GROUP, &request, sizeof request);
}

}  // namespace plait
