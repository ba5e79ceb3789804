// The client of the `mixed` servers, on loopback. One request in ONE_IN is long: it computes for LONG_US and blocks for
// BLOCK_US. The others compute for SHORT_US. With FRESH=1 each request has a connection of its own.
//
// open:   LOAD requests a second arrive at random, answered or not. Latency counts from when a request was due, so a
//         slow server hides nothing.
// closed: each of LOAD connections sends its next request when the last is answered. This measures throughput.
#include <fcntl.h>
#include <openssl/ssl.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <deque>
#include <memory>
#include <random>
#include <utility>
#include <vector>

#include "support/mixed.hpp"
#include "support/sockets.hpp"

namespace benchmarks {
namespace {

constexpr std::string_view usage =
    "usage: mixed-load open|closed tcp|tls PORT MILLISECONDS LOAD SHORT_US ONE_IN LONG_US BLOCK_US FRESH MARKED";

/// How many connections an open loop opens beforehand, unless each request has a fresh one.
constexpr long kept_connections = 500;
/// Further requests wait in the client, so that no listen queue overflows. That wait counts as latency.
constexpr long most_unanswered = 900;
/// How long the server may take over its last requests.
constexpr auto grace = 10s;

struct settings {
  explicit settings(char** argv)
      : with_tls(std::string_view(argv[2]) == "tls"),
        port(parse_number(argv[3], "PORT", 1, UINT16_MAX)),
        duration(parse_number(argv[4], "MILLISECONDS", 1, 60'000)),
        load(parse_number(argv[5], "LOAD", 1, 1'000'000)),
        short_request{.steps = steps_for(1us * parse_number(argv[6], "SHORT_US", 0, 1'000'000))},
        one_in(parse_number(argv[7], "ONE_IN", 1, 1'000'000)),
        long_request{steps_for(1us * parse_number(argv[8], "LONG_US", 0, 1'000'000)),
                     static_cast<std::uint32_t>(parse_number(argv[9], "BLOCK_US", 0, 1'000'000)),
                     static_cast<std::uint32_t>(parse_number(argv[11], "MARKED", 0, 1))},
        is_fresh(parse_number(argv[10], "FRESH", 0, 1) != 0) {
    check(with_tls || std::string_view(argv[2]) == "tcp", usage);
  }

  bool with_tls;
  long port;
  std::chrono::milliseconds duration;
  long load;
  mixed_request short_request;
  long one_in;
  mixed_request long_request;
  bool is_fresh;
};

/// A non-blocking connection, with at most one request under way. Its TLS verifies nothing.
class connection {
 public:
  bool is_open() const { return fd_ >= 0; }

  void open(const settings& chosen, int poller) {
    fd_ = connect_to_port(chosen.port);
    epoll_event event{EPOLLIN, {this}};
    check(fcntl(fd_, F_SETFL, O_NONBLOCK) == 0 && epoll_ctl(poller, EPOLL_CTL_ADD, fd_, &event) == 0,
          "cannot watch a connection");
    if (!chosen.with_tls) return;
    static SSL_CTX* const context = SSL_CTX_new(TLS_client_method());
    tls_.reset(SSL_new(context));
    check(tls_ && SSL_set_fd(tls_.get(), fd_) == 1, "cannot set up TLS");
    SSL_set_connect_state(tls_.get());
  }

  /// Closes with a reset, so that no port is left in TIME_WAIT.
  void abort() {
    const linger at_once{1, 0};
    setsockopt(fd_, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    close(std::exchange(fd_, -1));
  }

  void start(const mixed_request& request) {
    request_ = request;
    is_sent_ = send_request();
  }

  /// Call it when the socket is readable. Returns whether the answer has come.
  bool advance() {
    if (!is_sent_) {
      is_sent_ = send_request();
      return false;
    }
    mixed_request answer;
    if (!is_done(tls_ ? SSL_read(tls_.get(), &answer, sizeof answer) : read(fd_, &answer, sizeof answer))) return false;
    check(answer == request_, "a wrong answer came back");
    return true;
  }

  steady_clock::time_point due;
  std::vector<double>* latencies = nullptr;  ///< Where the latency of the request under way belongs.

 private:
  bool send_request() {
    return is_done(tls_ ? SSL_write(tls_.get(), &request_, sizeof request_) : write(fd_, &request_, sizeof request_));
  }

  /// Takes the result of a read or write. Returns false if TLS must hear more from the server first.
  bool is_done(ssize_t result) const {
    if (result == sizeof request_) return true;
    check(tls_ && SSL_get_error(tls_.get(), static_cast<int>(result)) == SSL_ERROR_WANT_READ, "a connection was lost");
    return false;
  }

  int fd_ = -1;
  std::unique_ptr<SSL, decltype(&SSL_free)> tls_{nullptr, SSL_free};
  mixed_request request_;
  bool is_sent_ = false;
};

class client {
 public:
  /// Has each of `connections` answer an empty request, so that accepts and handshakes are over before the measuring.
  client(const settings& chosen, long connections) : chosen_(chosen) {
    std::vector<double> ignored;
    for (long i = 0; i < connections; ++i) send({}, steady_clock::now(), ignored);
    await_every_answer();
    std::this_thread::sleep_for(200ms);
  }

  [[noreturn]] void run_open() {
    std::exponential_distribution<double> gap(static_cast<double>(chosen_.load));
    const auto end = steady_clock::now() + chosen_.duration;
    for (auto due = steady_clock::now(); due < end;) {
      check(steady_clock::now() < end + grace, "the server fell too far behind");
      if (due <= steady_clock::now() && unanswered_ < most_unanswered) {
        send_next(random_() % chosen_.one_in == 0, due);
        due += std::chrono::round<steady_clock::duration>(std::chrono::duration<double>(gap(random_)));
      }
      receive(unanswered_ < most_unanswered ? due - steady_clock::now() : 1ms);
    }
    await_every_answer();
    check(!short_.empty() && !long_.empty(), "the run was too short to have both short and long requests");
    also_report({percentile(short_, 50), "us-p50"});
    also_report({percentile(long_, 50), "long-us-p50"});
    finish("mixed", {percentile(short_, 99), "us-p99"});
  }

  /// Long requests come at even intervals, and the time includes the last answers, so that every server does the same
  /// work for each request that is counted.
  [[noreturn]] void run_closed() {
    const auto start = steady_clock::now();
    long sent = 0;
    for (; steady_clock::now() < start + chosen_.duration; receive(1ms)) {
      while (unanswered_ < chosen_.load) send_next(++sent % chosen_.one_in == 0, steady_clock::now());
    }
    await_every_answer();
    const double each = nanoseconds_per_item(start, sent);
    also_report({1e9 / each, "requests/s"});
    finish("saturated", {each, "ns/request"});
  }

 private:
  void send_next(bool is_long, steady_clock::time_point due) {
    send(is_long ? chosen_.long_request : chosen_.short_request, due, is_long ? long_ : short_);
  }

  /// Sends it on any idle connection.
  void send(const mixed_request& request, steady_clock::time_point due, std::vector<double>& latencies) {
    if (idle_.empty()) idle_.push_back(&connections_.emplace_back());
    std::swap(idle_[random_choice_() % idle_.size()], idle_.back());
    connection& chosen = *idle_.back();
    idle_.pop_back();
    if (!chosen.is_open()) chosen.open(chosen_, poller_);
    chosen.due = due;
    chosen.latencies = &latencies;
    chosen.start(request);
    ++unanswered_;
  }

  void receive(std::chrono::nanoseconds limit) {
    const timespec wait{0, std::clamp<std::chrono::nanoseconds>(limit, 0ns, 100ms).count()};
    std::array<epoll_event, 64> events{};
    // glibc has had a function for it only since 2.35.
    const long count = syscall(SYS_epoll_pwait2, poller_, events.data(), events.size(), &wait, nullptr, 0);
    check(count >= 0, "epoll_pwait2 failed; it needs Linux 5.11");
    for (const epoll_event& event : std::span(events).first(count)) {
      auto& ready = *static_cast<connection*>(event.data.ptr);
      if (!ready.advance()) continue;
      ready.latencies->push_back(microseconds_since(ready.due));
      --unanswered_;
      if (chosen_.is_fresh) ready.abort();
      idle_.push_back(&ready);
    }
  }

  void await_every_answer() {
    for (const auto limit = steady_clock::now() + grace; unanswered_ > 0; receive(100ms))
      check(steady_clock::now() < limit, "some requests were never answered");
  }

  settings chosen_;
  int poller_ = epoll_create1(0);
  std::mt19937_64 random_;          // For the requests, which are thus the same for every server.
  std::minstd_rand random_choice_;  // For the choice of connection.
  std::deque<connection> connections_;
  std::vector<connection*> idle_;
  long unanswered_ = 0;
  std::vector<double> short_;
  std::vector<double> long_;
};

}  // namespace
}  // namespace benchmarks

int main(int argc, char** argv) {
  using namespace benchmarks;
  const std::string_view loop = argc == 12 ? argv[1] : "";
  check(loop == "open" || loop == "closed", usage);
  const settings chosen(argv);
  std::signal(SIGPIPE, SIG_IGN);
  prctl(PR_SET_TIMERSLACK, 1);
  if (loop == "closed") client(chosen, chosen.load).run_closed();
  client(chosen, chosen.is_fresh ? 1 : kept_connections).run_open();
}
