#include <plait/io/unix.hpp>
#include <plait/runtime/blocking.hpp>
#include <plait/runtime/this_task.hpp>

#include <sys/stat.h>
#include <unistd.h>

#include "descriptor/descriptor.hpp"
#include "sockets/socket.hpp"

namespace plait::io_detail {
namespace {

/// A new socket, and the address that it is meant for.
struct unix_endpoint {
  unix_endpoint(int type, const std::string& path) noexcept : status(name.assign_path(path)) {
    if (status.failed()) return;
    socket = open_socket(AF_UNIX, type, {}, path);
    if (socket.empty()) status = last_status();
  }

  socket_address name;
  io_status status;
  descriptor_handle socket;
};

/// Removes `path` if it is a socket's file that no socket is behind. Otherwise returns EADDRINUSE, or what kept it from
/// telling. A datagram socket asks without making a connection.
io_status remove_leftover(const std::string& path) noexcept {
  constexpr io_status in_use(EADDRINUSE);
  struct stat facts{};
  if (path.starts_with('@')) return in_use;
  if (::lstat(path.c_str(), &facts) != 0) return errno == ENOENT ? io_status() : last_status();
  if (!S_ISSOCK(facts.st_mode)) return in_use;
  const unix_endpoint probe(SOCK_DGRAM, path);
  if (probe.status.failed()) return probe.status;
  const io_status answer = connect_now(probe.socket.ref(), probe.name);
  if (answer != io_status(ECONNREFUSED)) return answer == io_status(ENOMEM) ? answer : in_use;
  return ::unlink(path.c_str()) == 0 || errno == ENOENT ? io_status() : last_status();
}

descriptor_handle bind_unix_socket(int type, const std::string& path) {
  const blocking_region disk;
  unix_endpoint local(type, path);
  const auto bind = [&] {
    return status_of(system_call([&] { return ::bind(local.socket.number(), local.name.raw(), local.name.size()); }));
  };
  if (!local.status.failed()) local.status = bind();
  if (local.status == io_status(EADDRINUSE)) {
    local.status = remove_leftover(path);
    if (!local.status.failed()) local.status = bind();
  }
  if (local.status.failed()) throw io_error(local.status, "bind", path);
  return std::move(local.socket);
}

std::pair<descriptor_handle, descriptor_handle> make_socket_pair(int type) {
  std::array fds{-1, -1};
  ::socketpair(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, fds.data());
  return own_pair(fds, descriptor_kind::socket, "a socket pair");
}

lowlevel::fallible<> send_to_path(descriptor_ref socket, const_buffer bytes, [[maybe_unused]] storage_ptr owned,
                                  file_path to) {
  co_await checkpoint();
  socket_address name;
  const auto send = [&]() -> io_status {
    const descriptor_hold hold(socket);
    return hold ? status_of(send_datagram(hold->fd, bytes, &name)) : io_errc::closed;
  };
  io_status status = name.assign_path(to.text());
  if (!status.failed()) status = send();
  for (back_off full_queue; status == io_status(EAGAIN); status = send()) co_await full_queue.pause();
  if (status.failed()) co_return io_error(status, "send to", to.text());
  co_return {};
}

}  // namespace
}  // namespace plait::io_detail

namespace plait {

lowlevel::fallible<unix_stream> unix_stream::connect(file_path path) {
  co_await checkpoint();
  io_detail::unix_endpoint peer(SOCK_STREAM, path.text());
  for (io_detail::back_off full_backlog; !peer.status.failed(); co_await full_backlog.pause()) {
    const io_detail::io_status status = io_detail::connect_now(peer.socket.ref(), peer.name);
    if (!status.failed()) co_return unix_stream(std::move(peer.socket));
    if (status != io_detail::io_status(EAGAIN)) co_return io_detail::io_error(status, "connect to", path.text());
  }
  co_return io_detail::io_error(peer.status, "connect to", path.text());
}

std::pair<unix_stream, unix_stream> unix_stream::pair() {
  auto [first, second] = io_detail::make_socket_pair(SOCK_STREAM);
  return {unix_stream(std::move(first)), unix_stream(std::move(second))};
}

unix_stream unix_stream::adopt(int fd) {
  return unix_stream(io_detail::adopt_socket(fd, true, io_detail::socket_role::connection));
}

credentials unix_stream::peer_credentials() const {
  constexpr const char* operation = "get the peer of";
  const io_detail::descriptor_hold hold(ref(), operation);
  ucred peer{};
  socklen_t size = sizeof peer;
  const auto ask = [&] { return ::getsockopt(hold->fd, SOL_SOCKET, SO_PEERCRED, &peer, &size); };
  io_detail::require(io_detail::system_call(ask), operation, ref());
  return {.process = peer.pid, .user = peer.uid, .group = peer.gid};
}

unix_listener unix_listener::bind(const file_path& path, quantity backlog) {
  io_detail::descriptor_handle socket = io_detail::bind_unix_socket(SOCK_STREAM, path.text());
  io_detail::start_listening(socket, backlog);
  return unix_listener(std::move(socket));
}

unix_listener unix_listener::adopt(int fd) {
  unix_listener created{io_detail::descriptor_handle()};  // first, since it allocates
  created.own(io_detail::adopt_socket(fd, true, io_detail::socket_role::listener));
  return created;
}

std::string unix_listener::local_path() const { return io_detail::local_name(ref()).path(); }

unix_datagram unix_datagram::bind(const file_path& path) {
  return unix_datagram(io_detail::bind_unix_socket(SOCK_DGRAM, path.text()));
}

unix_datagram unix_datagram::unbound() {
  io_detail::descriptor_handle socket = io_detail::open_socket(AF_UNIX, SOCK_DGRAM, {}, "a Unix socket");
  if (socket.empty()) throw io_detail::io_error(io_detail::last_status(), "make a Unix socket", {});
  return unix_datagram(std::move(socket));
}

std::pair<unix_datagram, unix_datagram> unix_datagram::pair() {
  auto [first, second] = io_detail::make_socket_pair(SOCK_DGRAM);
  return {unix_datagram(std::move(first)), unix_datagram(std::move(second))};
}

unix_datagram unix_datagram::adopt(int fd) {
  return unix_datagram(io_detail::adopt_socket(fd, true, io_detail::socket_role::datagram));
}

void unix_datagram::connect(const file_path& peer) {
  io_detail::socket_address name;
  io_detail::io_status status = name.assign_path(peer.text());
  if (!status.failed()) status = io_detail::connect_now(ref(), name);
  if (status.failed()) throw io_detail::io_error(status, "connect to", peer.text());
}

lowlevel::fallible<> unix_datagram::send_to(io_detail::write_argument bytes, file_path to) {
  io_detail::storage_ptr owned;
  const const_buffer taken = bytes.take(owned);
  return io_detail::send_to_path(ref(), taken, std::move(owned), std::move(to));
}

std::string unix_datagram::local_path() const { return io_detail::local_name(ref()).path(); }

}  // namespace plait
