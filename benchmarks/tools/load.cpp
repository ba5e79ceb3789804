// An echo client for loopback, which checks every byte that comes back.
// Usage: load closed|tls|paced PORT SERVER_PID CONNECTIONS BYTES MILLISECONDS
//
// closed: each connection sends its next request when the last is answered. This measures the server's cost.
// tls:    the same over TLS, whose handshakes come before the measuring and verify nothing.
// paced:  one request leaves every millisecond, answered or not. This measures latency: a closed loop would send
//         nothing while the server stalls, and so count a long stall as a single slow request.
#include <openssl/ssl.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <ctime>
#include <limits>
#include <memory>
#include <queue>
#include <random>

#include "support/sockets.hpp"

namespace benchmarks {
namespace {

double cpu_nanoseconds_of(pid_t process) {
  clockid_t clock{};
  timespec used{};
  check(clock_getcpuclockid(process, &clock) == 0 && clock_gettime(clock, &used) == 0, "the server is gone");
  return (static_cast<double>(used.tv_sec) * 1e9) + static_cast<double>(used.tv_nsec);
}

class client {
 public:
  client(std::uint16_t port, std::size_t connections, std::size_t bytes, bool with_tls)
      : bytes_(bytes), pattern_(bytes + offsets), incoming_(bytes), connections_(connections) {
    std::ranges::generate(pattern_, [this] { return static_cast<char>(random_()); });
    latencies_.reserve(8'000'000);
    for (connection& each : connections_) {
      each.fd = connect_to_port(port);
      if (with_tls) shake_hands(each);
      watch(each.fd, &each);
    }
  }

  /// Has one request answered on each connection, so that the server has accepted them all and touched its buffers.
  void warm_up() {
    for (connection& each : connections_) {
      send_request(each);
      while (!receive(each)) {
      }
    }
    latencies_.clear();
  }

  void run_closed(steady_clock::time_point end) {
    for (connection& each : connections_) send_request(each);
    while (steady_clock::now() < end) {
      // Never sleeping keeps the cost of waking this client out of the server's figure.
      for (const epoll_event& event : wait(0ms)) {
        auto& ready = *static_cast<connection*>(event.data.ptr);
        if (receive(ready)) send_request(ready);
      }
    }
  }

  void run_paced(std::size_t requests) {
    const int pace = timerfd_create(CLOCK_MONOTONIC, 0);
    const itimerspec every_millisecond{{0, 1'000'000}, {0, 1'000'000}};
    check(timerfd_settime(pace, 0, &every_millisecond, nullptr) == 0, "cannot start a timer");
    watch(pace, nullptr);
    for (std::size_t sent = 0; latencies_.size() < requests;) {
      const auto events = wait(30s);
      check(!events.empty(), "the server stopped answering");
      for (const epoll_event& event : events) {
        if (event.data.ptr != nullptr) {
          receive(*static_cast<connection*>(event.data.ptr));
          continue;
        }
        std::uint64_t due = 0;
        check(read(pace, &due, sizeof due) == sizeof due, "cannot read the timer");
        for (; due > 0 && sent < requests; --due) send_request(connections_[sent++ % connections_.size()]);
        if (sent == requests) close(pace);
      }
    }
  }

  /// In microseconds, one for each request that was answered.
  std::span<double> latencies() { return latencies_; }

 private:
  static constexpr std::size_t offsets = 4096;

  struct request {
    std::size_t offset;
    steady_clock::time_point sent;
  };
  struct connection {
    int fd = -1;
    std::unique_ptr<SSL, decltype(&SSL_free)> tls{nullptr, SSL_free};
    std::queue<request> unanswered;
    std::size_t received = 0;
  };

  static void shake_hands(connection& with) {
    static SSL_CTX* const settings = SSL_CTX_new(TLS_client_method());
    with.tls.reset(SSL_new(settings));
    check(with.tls && SSL_set_fd(with.tls.get(), with.fd) == 1 && SSL_connect(with.tls.get()) == 1, "TLS failed");
  }

  void watch(int fd, connection* owner) const {
    epoll_event event{EPOLLIN, {owner}};
    check(epoll_ctl(poller_, EPOLL_CTL_ADD, fd, &event) == 0, "cannot watch a descriptor");
  }

  std::span<const epoll_event> wait(std::chrono::milliseconds limit) {
    const int ready =
        epoll_wait(poller_, events_.data(), static_cast<int>(events_.size()), static_cast<int>(limit.count()));
    check(ready >= 0, "epoll_wait failed");
    return std::span(events_).first(ready);
  }

  void send_request(connection& to) {
    const request& next = to.unanswered.emplace(request{random_() % offsets, steady_clock::now()});
    const char* bytes = &pattern_[next.offset];
    const ssize_t sent =
        to.tls ? SSL_write(to.tls.get(), bytes, static_cast<int>(bytes_)) : send(to.fd, bytes, bytes_, MSG_NOSIGNAL);
    check(sent == static_cast<ssize_t>(bytes_), "send failed");
  }

  /// Whether that completed a reply.
  bool receive(connection& from) {
    const std::size_t wanted = bytes_ - from.received;
    const ssize_t got = from.tls ? SSL_read(from.tls.get(), incoming_.data(), static_cast<int>(wanted))
                                 : recv(from.fd, incoming_.data(), wanted, 0);
    check(got > 0, "the server closed a connection");
    check(!from.unanswered.empty(), "more bytes came back than were sent");
    const request oldest = from.unanswered.front();
    check(std::memcmp(incoming_.data(), &pattern_[oldest.offset + from.received], got) == 0, "wrong bytes came back");
    from.received += got;
    if (from.received < bytes_) return false;
    latencies_.push_back(microseconds_since(oldest.sent));
    from.unanswered.pop();
    from.received = 0;
    return true;
  }

  std::size_t bytes_;
  std::minstd_rand random_;
  std::vector<char> pattern_;
  std::vector<char> incoming_;
  std::vector<connection> connections_;
  std::vector<double> latencies_;
  std::array<epoll_event, 256> events_{};
  int poller_ = epoll_create1(0);
};

}  // namespace
}  // namespace benchmarks

int main(int argc, char** argv) {
  using namespace benchmarks;
  const std::string_view mode = argc == 7 ? argv[1] : "";
  check(mode == "closed" || mode == "tls" || mode == "paced",
        "usage: load closed|tls|paced PORT SERVER_PID CONNECTIONS BYTES MILLISECONDS");
  const auto port = static_cast<std::uint16_t>(parse_number(argv[2], "PORT", 1, UINT16_MAX));
  const auto server = static_cast<pid_t>(parse_number(argv[3], "SERVER_PID", 1, std::numeric_limits<pid_t>::max()));
  const long connections = parse_number(argv[4], "CONNECTIONS", 1, 20'000);
  const long bytes = parse_number(argv[5], "BYTES", 1, echo_buffer_size);
  const std::chrono::milliseconds span(parse_number(argv[6], "MILLISECONDS", 1, 60'000));

  client load(port, connections, bytes, mode == "tls");
  if (mode == "paced") {
    load.run_paced(span.count());
    also_report({percentile(load.latencies(), 50), "us-p50"});
    finish("echo", {percentile(load.latencies(), 99), "us-p99"});
  }
  load.warm_up();
  const double cpu_before = cpu_nanoseconds_of(server);
  load.run_closed(steady_clock::now() + span);
  const double cpu = cpu_nanoseconds_of(server) - cpu_before;
  const auto replies = static_cast<double>(load.latencies().size());
  also_report({replies / std::chrono::duration<double>(span).count(), "requests/s"});
  also_report({percentile(load.latencies(), 50), "us-p50"});
  also_report({percentile(load.latencies(), 99), "us-p99"});
  finish("echo", {cpu / replies, "cpu-ns/request"});
}
