// Plain loopback sockets, for the programs that use no runtime.
#pragma once

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <cstdint>
#include <thread>

#include "support/measure.hpp"

namespace benchmarks {

inline sockaddr_in loopback(long port) {
  return {AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(INADDR_LOOPBACK)}, {}};
}

/// A TCP socket with `TCP_NODELAY`, which a listener's connections inherit.
inline int open_tcp_socket() {
  const int fd = socket(AF_INET, SOCK_STREAM, 0);
  check(fd >= 0, "cannot open a socket: is the limit on open files too low?");
  const int on = 1;
  setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return fd;
}

inline int listen_on(long port) {
  const int fd = open_tcp_socket();
  const int on = 1;
  setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  const sockaddr_in where = loopback(port);
  check(bind(fd, reinterpret_cast<const sockaddr*>(&where), sizeof where) == 0 && listen(fd, SOMAXCONN) == 0,
        "cannot listen on that port");
  return fd;
}

/// Allows a server that has only just been started two seconds to begin listening.
inline int connect_to_port(long port) {
  const sockaddr_in server = loopback(port);
  for (int attempt = 0; attempt < 200; ++attempt, std::this_thread::sleep_for(10ms)) {
    const int fd = open_tcp_socket();
    if (connect(fd, reinterpret_cast<const sockaddr*>(&server), sizeof server) == 0) return fd;
    close(fd);
  }
  fail("cannot connect to the server");
}

}  // namespace benchmarks
