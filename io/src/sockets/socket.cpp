#include "sockets/socket.hpp"

#include <plait/io/io_object.hpp>

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <climits>

#include "descriptor/descriptor.hpp"

namespace plait::io_detail {
namespace {

descriptor_kind kind_of_socket(int family, int type) noexcept {
  return family != AF_UNIX && type == SOCK_STREAM ? descriptor_kind::tcp : descriptor_kind::socket;
}

std::int64_t read_option(int fd, int level, int name, int& value) noexcept {
  socklen_t size = sizeof value;
  return system_call([&] { return ::getsockopt(fd, level, name, &value, &size); });
}

std::int64_t write_option(int fd, int level, int name, int value) noexcept {
  return system_call([&] { return ::setsockopt(fd, level, name, &value, sizeof value); });
}

void set_flag(const descriptor_handle& socket, int level, int name, bool on) {
  const int value = on ? 1 : 0;
  set_socket_option(socket.ref(), level, name, &value, sizeof value);
}

socket_address ask_name(descriptor_ref socket, decltype(::getsockname) ask, const char* operation) {
  const descriptor_hold hold(socket, operation);
  socket_address name;
  require(system_call([&] { return ask(hold->fd, name.raw(), name.size_to_fill()); }), operation, socket);
  return name;
}

[[noreturn]] void refuse_adoption(int fd, io_status cause, std::string_view as = {}) {
  throw io_error(cause, "adopt descriptor " + std::to_string(fd), as);
}

}  // namespace

void require(std::int64_t result, const char* operation, descriptor_ref target) {
  if (result < 0) throw io_error(status_of(result), operation, name_of(target));
}

descriptor_handle open_socket(int family, int type, const address& where, std::string_view label) noexcept {
  return {::socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), kind_of_socket(family, type), where, label};
}

std::int64_t set_no_delay(int fd) noexcept { return write_option(fd, IPPROTO_TCP, TCP_NODELAY, 1); }

std::int64_t set_tcp_defaults(int fd) noexcept {
  const std::int64_t result = set_no_delay(fd);
  return result < 0 ? result : set_keep_alive(fd, std::chrono::minutes(1));
}

std::int64_t set_keep_alive(int fd, std::chrono::seconds idle) noexcept {
  if (idle.count() > 0) {
    constexpr int probes = 4;
    constexpr std::int64_t kernels_longest = 32767;
    const auto seconds = static_cast<int>(std::min<std::int64_t>(idle.count(), kernels_longest));
    for (const auto& [name, value] :
         {std::pair(TCP_KEEPIDLE, seconds), {TCP_KEEPINTVL, std::max(seconds / probes, 1)}, {TCP_KEEPCNT, probes}}) {
      if (const std::int64_t result = write_option(fd, IPPROTO_TCP, name, value); result < 0) return result;
    }
  }
  return write_option(fd, SOL_SOCKET, SO_KEEPALIVE, idle.count() > 0 ? 1 : 0);
}

descriptor_handle bind_ip_socket(int type, const address& where, bool reuse_port, bool v6_only) {
  const socket_address name(where);
  descriptor_handle socket = open_socket(name.family(), type, where);
  if (socket.empty()) {
    const io_status status = last_status();
    throw io_error(status, "bind", where.to_string());
  }
  if (type == SOCK_STREAM) {
    set_flag(socket, SOL_SOCKET, SO_REUSEADDR, true);  // or a restart would have to wait for TIME_WAIT
    require(set_tcp_defaults(socket.number()), "bind", socket.ref());
  }
  if (reuse_port) set_flag(socket, SOL_SOCKET, SO_REUSEPORT, true);
  if (where.is_v6()) set_flag(socket, IPPROTO_IPV6, IPV6_V6ONLY, v6_only);
  require(system_call([&] { return ::bind(socket.number(), name.raw(), name.size()); }), "bind", socket.ref());
  // Nobody else has the socket yet. From now on errors name the port that was picked.
  socket.ref().record->where = local_name(socket.ref()).ip();
  return socket;
}

void start_listening(const descriptor_handle& socket, quantity backlog) {
  if (backlog < 0) throw io_error(io_status(EINVAL), "listen with a negative backlog on", name_of(socket.ref()));
  const auto length = static_cast<int>(backlog == 0 ? INT_MAX : std::min<std::int64_t>(backlog, INT_MAX));
  require(system_call([&] { return ::listen(socket.number(), length); }), "listen on", socket.ref());
}

descriptor_handle adopt_descriptor(int fd, descriptor_kind kind, const address& where, std::string_view label) {
  const int flags = ::fcntl(fd, F_GETFL);
  if (flags < 0) refuse_adoption(fd, last_status());
  // Whatever can fail comes before the handle, which would close a descriptor that is still the caller's.
  std::string name(label);
  descriptor* record = descriptor_for(fd);
  if (record == nullptr) refuse_adoption(fd, io_status(ENOMEM));
  bool taken = false;
  {
    const lowlevel::spin_guard guard(record->lock);
    taken = record->owned || record->closing;
  }
  if (taken) refuse_adoption(fd, io_status(EEXIST), "(another object owns it)");
  if ((kind == descriptor_kind::tcp || kind == descriptor_kind::adopted_tcp_listener) && set_no_delay(fd) < 0)
    refuse_adoption(fd, last_status());
  if (::fcntl(fd, F_SETFL, flags | O_NONBLOCK) != 0 || ::fcntl(fd, F_SETFD, FD_CLOEXEC) != 0)
    refuse_adoption(fd, last_status());
  descriptor_handle adopted(fd, kind, where);
  record->label.swap(name);  // nobody else has it yet
  return adopted;
}

descriptor_handle adopt_socket(int fd, bool is_unix, socket_role role) {
  const auto option = [fd](int name) {
    int value = 0;
    if (const std::int64_t result = read_option(fd, SOL_SOCKET, name, value); result < 0)
      refuse_adoption(fd, status_of(result));
    return value;
  };
  const int family = option(SO_DOMAIN);
  const int type = option(SO_TYPE);
  const int listens = option(SO_ACCEPTCONN);
  if (is_unix ? family != AF_UNIX : family != AF_INET && family != AF_INET6)
    refuse_adoption(fd, io_status(EAFNOSUPPORT));
  if (type != (role == socket_role::datagram ? SOCK_DGRAM : SOCK_STREAM)) refuse_adoption(fd, io_status(EPROTOTYPE));
  if (role == socket_role::listener && listens == 0) refuse_adoption(fd, io_status(EINVAL), "(it is not listening)");

  socket_address name;
  const auto ask = role == socket_role::connection ? ::getpeername : ::getsockname;
  if (ask(fd, name.raw(), name.size_to_fill()) != 0) refuse_adoption(fd, last_status());
  std::string label = name.path();
  if (is_unix && label.empty()) label = "a Unix socket";
  const bool tcp_listener = !is_unix && role == socket_role::listener;
  return adopt_descriptor(fd, tcp_listener ? descriptor_kind::adopted_tcp_listener : kind_of_socket(family, type),
                          name.ip(), label);
}

std::pair<descriptor_handle, descriptor_handle> own_pair(std::array<int, 2> fds, descriptor_kind kind,
                                                         std::string_view label) {
  descriptor_handle first(fds[0], kind, {}, label);
  descriptor_handle second(fds[1], kind, {}, label);
  if (first.empty() || second.empty()) throw io_error(last_status(), "make", label);
  return {std::move(first), std::move(second)};
}

io_status connect_now(descriptor_ref socket, const socket_address& peer) noexcept {
  const descriptor_hold hold(socket);
  return hold ? status_of(system_call([&] { return ::connect(hold->fd, peer.raw(), peer.size()); })) : io_errc::closed;
}

std::int64_t send_datagram(int fd, const_buffer bytes, const socket_address* to) noexcept {
  const sockaddr* name = to != nullptr ? to->raw() : nullptr;
  const socklen_t size = to != nullptr ? to->size() : 0;
  return system_call([&] { return ::sendto(fd, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL, name, size); });
}

socket_address local_name(descriptor_ref socket) { return ask_name(socket, ::getsockname, "get the address of"); }
socket_address peer_name(descriptor_ref socket) { return ask_name(socket, ::getpeername, "get the peer of"); }

void set_socket_option(descriptor_ref socket, int level, int name, const void* value, std::size_t size) {
  constexpr const char* operation = "set an option of";
  const descriptor_hold hold(socket, operation);
  const auto set = [&] { return ::setsockopt(hold->fd, level, name, value, static_cast<socklen_t>(size)); };
  require(system_call(set), operation, socket);
}

int socket_option(descriptor_ref socket, int level, int name) {
  constexpr const char* operation = "get an option of";
  const descriptor_hold hold(socket, operation);
  int value = 0;
  require(read_option(hold->fd, level, name, value), operation, socket);
  return value;
}

void set_buffer_size(descriptor_ref socket, direction way, quantity bytes) {
  if (bytes < 1) throw io_error(io_status(EINVAL), "set a buffer size below 1 on", name_of(socket));
  const auto value = static_cast<int>(std::min<std::int64_t>(bytes, INT_MAX));
  set_socket_option(socket, SOL_SOCKET, way == direction::in ? SO_RCVBUF : SO_SNDBUF, &value, sizeof value);
}

}  // namespace plait::io_detail
