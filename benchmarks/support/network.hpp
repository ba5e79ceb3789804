// What plait's and Asio's versions of the socket workloads share.
#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <cstdint>

#include "support/sockets.hpp"

namespace benchmarks {

/// The clients that run at once in `accept` and `udp`.
constexpr long network_clients = 16;
constexpr std::size_t bulk_chunk_size = 65536;
constexpr std::size_t udp_message_size = 64;

/// Starts a process that makes `count` connections to a port of 127.0.0.1, sends a byte on each, and then stays silent
/// until the server ends. In a process of their own, the clients use none of the server's memory or descriptors.
inline void start_idle_clients(std::uint16_t port, long count) {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  check(setrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur > static_cast<rlim_t>(count) + 64,
        "the limit on open files is too low");
  const pid_t child = fork();
  check(child >= 0, "cannot start the clients");
  if (child > 0) return;
  closefrom(0);
  const sockaddr_in server = loopback(port);
  char byte = 0;
  for (long i = 0; i < count; ++i) {
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(fd, reinterpret_cast<const sockaddr*>(&server), sizeof server) != 0 || write(fd, &byte, 1) != 1)
      _exit(1);
  }
  _exit(read(0, &byte, 1) > 0 ? 1 : 0);  // the first connection
}

}  // namespace benchmarks
