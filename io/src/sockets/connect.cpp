// Connecting over TCP, to one address or to the first of several that answers (RFC 8305).
#include <plait/io/resolve.hpp>
#include <plait/io/tcp.hpp>
#include <plait/runtime/as_result.hpp>
#include <plait/runtime/timeout.hpp>

#include <netinet/in.h>

#include <list>

#include "descriptor/descriptor.hpp"
#include "sockets/socket.hpp"

namespace plait::io_detail {
namespace {

constexpr std::chrono::milliseconds head_start(250);

/// One socket on its way to one address. It never throws: see `status`.
class connect_attempt : public descriptor_operation<connect_attempt> {
 public:
  explicit connect_attempt(const address& to) noexcept
      : peer(to), socket(open_socket(to.is_v6() ? AF_INET6 : AF_INET, SOCK_STREAM, to)) {
    status_ = socket.empty() ? last_status() : status_of(set_tcp_defaults(socket.number()));
    set_target(socket.ref(), direction::out, access::shared);
  }

  bool attempt() noexcept {
    return attempt_call([this](int fd) -> std::int64_t {
      if (!std::exchange(started_, true)) {
        const socket_address name(peer);
        const std::int64_t result = system_call([&] { return ::connect(fd, name.raw(), name.size()); });
        if (result == -EAGAIN) return -EADDRNOTAVAIL;  // a shortage, of which no event will tell the end
        if (result < 0 && result != -EINPROGRESS) return result;
      }
      return progress(fd);  // on loopback it has gone through already
    });
  }
  static void take() noexcept {}

  address peer;
  descriptor_handle socket;

 private:
  /// Returns 0 once connected, and else a negated `errno`. A second `connect` would tell that too, but if the peer has
  /// already answered and reset the connection, it drops the answer.
  std::int64_t progress(int fd) const noexcept {
    socket_address reached;  // which differs from `peer` if that is 0.0.0.0 or [::]
    const std::int64_t named = system_call([&] { return ::getpeername(fd, reached.raw(), reached.size_to_fill()); });
    if (named == 0) return is_bound_to(fd, reached.ip()) ? -ECONNREFUSED : 0;
    if (named != -ENOTCONN) return named;

    int error = 0;
    socklen_t size = sizeof error;
    const std::int64_t asked = system_call([&] { return ::getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size); });
    if (asked < 0) return asked;
    if (error == 0) return -EAGAIN;
    if (error != ECONNRESET && error != EPIPE) return -error;
    // Only a connection that was established ends with those. Asking has cleared the error, so keep it for the reader.
    const lowlevel::spin_guard guard(target_.record->lock);
    target_.record->in.failed = true;
    return 0;
  }

  /// With nobody listening at a local port, the kernel may pick that very port as the source.
  static bool is_bound_to(int fd, const address& where) noexcept {
    socket_address own;
    return ::getsockname(fd, own.raw(), own.size_to_fill()) == 0 && own.ip() == where;
  }

  bool started_ = false;
};

using connect_attempts = std::list<connect_attempt>;

/// Waits until one of several attempts has ended, well or badly.
class first_attempt : public lowlevel::driver<first_attempt, true> {
 public:
  static constexpr wait_reason reason = wait_reason::network;
  explicit first_attempt(connect_attempts& all) noexcept : all_(&all), ended_(all.end()) {}

  bool try_complete() {
    ended_ = std::ranges::find_if(*all_, [](connect_attempt& one) { return one.try_complete(); });
    return ended_ != all_->end();
  }
  bool begin_wait(lowlevel::ticket wait) {
    return std::ranges::all_of(*all_, [&](connect_attempt& one) { return one.begin_wait(wait); });
  }
  bool end_wait() {
    for (connect_attempt& one : *all_) one.end_wait();
    return ended_ != all_->end();
  }
  connect_attempts::iterator take() const noexcept { return ended_; }

 private:
  connect_attempts* all_;
  connect_attempts::iterator ended_;
};

/// Keeps the order within each family, so that one that is unreachable as a whole costs only one head start.
std::vector<address> alternate_families(const std::vector<address>& peers) {
  std::array<std::vector<address>, 2> families;
  for (const address& one : peers) families[one.is_v6() == peers.front().is_v6() ? 0 : 1].push_back(one);
  std::vector<address> mixed;
  for (std::size_t rank = 0; mixed.size() < peers.size(); ++rank) {
    for (const std::vector<address>& family : families) {
      if (rank < family.size()) mixed.push_back(family[rank]);
    }
  }
  return mixed;
}

lowlevel::fallible<tcp_stream> connect_to_any(std::vector<address> peers, std::string name) {
  if (peers.empty()) co_return io_error(io_status(EDESTADDRREQ), "connect to an empty list of addresses", {});
  peers = alternate_families(peers);
  connect_attempts pending;
  io_status first_failure;
  std::string tried;
  for (auto next = peers.begin(); next != peers.end() || !pending.empty();) {
    if (next != peers.end()) pending.emplace_back(*next++);
    const auto limit = next != peers.end() ? head_start : std::chrono::milliseconds::max();
    const auto ended = co_await as_result(timeout(limit, first_attempt(pending)));
    if (!ended) continue;
    connect_attempt& attempt = **ended;
    if (!attempt.status().failed()) co_return tcp_stream(std::move(attempt.socket));
    // That this machine lacks a whole family says less than what any peer answered.
    if (!first_failure.failed() || first_failure == io_status(EAFNOSUPPORT) ||
        first_failure == io_status(EADDRNOTAVAIL))
      first_failure = attempt.status();
    tried += (tried.empty() ? "" : ", ") + attempt.peer.to_string();
    pending.erase(*ended);
  }
  co_return io_error(first_failure, "connect to", name.empty() || name == tried ? tried : name + " (" + tried + ')');
}

lowlevel::fallible<tcp_stream> connect_to_name(std::string name) {
  auto found = co_await resolve(name).unthrown();
  if (auto* failure = std::get_if<std::system_error>(&found)) co_return std::move(*failure);
  co_return co_await connect_to_any(std::get<0>(std::move(found)), std::move(name)).unthrown();
}

}  // namespace
}  // namespace plait::io_detail

namespace plait {

lowlevel::fallible<tcp_stream> tcp_stream::connect(address peer) {
  io_detail::connect_attempt attempt(peer);
  co_await attempt;
  if (attempt.status().failed()) co_return io_detail::io_error(attempt.status(), "connect to", peer.to_string());
  co_return tcp_stream(std::move(attempt.socket));
}

lowlevel::fallible<tcp_stream> tcp_stream::connect(std::vector<address> peers) {
  return io_detail::connect_to_any(std::move(peers), {});
}

lowlevel::fallible<tcp_stream> tcp_stream::connect(std::string_view host_and_port) {
  if (const result<address> numeric = address::parse(host_and_port)) return connect(*numeric);
  return io_detail::connect_to_name(std::string(host_and_port));
}

}  // namespace plait
