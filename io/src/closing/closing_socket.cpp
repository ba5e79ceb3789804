#include "closing/closing_socket.hpp"

#include <linux/sock_diag.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "syscall/system.hpp"

namespace plait::io_detail {
namespace {

/// Only input can make the kernel drop what it still has to send, so a silent peer holds up a shutdown for less long.
constexpr std::chrono::seconds silent_peer_limit(2);

/// The most input that is discarded while the peer takes no byte.
constexpr std::uint64_t flood_limit = std::uint64_t{128} << 20;

// In reads of 16 KiB: a share for one round, and more than a receive buffer holds.
constexpr int usual_discards = 16;
constexpr int thorough_discards = 2048;

bool is_shortage(std::int64_t result) noexcept { return result == -EAGAIN || result == -ENOMEM || result == -ENOBUFS; }

/// Whether the program has asked for a reset, by `SO_LINGER`.
bool resets_on_close(int fd) noexcept {
  linger setting{};
  socklen_t size = sizeof setting;
  return ::getsockopt(fd, SOL_SOCKET, SO_LINGER, &setting, &size) == 0 && setting.l_onoff != 0 && setting.l_linger == 0;
}

bool is_disconnected(int fd) noexcept {
  pollfd query{.fd = fd, .events = 0, .revents = 0};
  return ::poll(&query, 1, 0) > 0;
}

/// Allows ten warnings in each second, so that hostile peers cannot flood the log.
bool may_warn() noexcept {
  constexpr std::int64_t most = 10;
  static std::atomic<std::int64_t> next_slot{0};
  const std::int64_t first_slot = closing_socket::clock::now().time_since_epoch() / std::chrono::seconds(1) * most;
  std::int64_t seen = next_slot.load(std::memory_order_relaxed);
  while (seen < first_slot + most) {
    if (next_slot.compare_exchange_weak(seen, std::max(seen, first_slot) + 1, std::memory_order_relaxed)) return true;
  }
  return false;
}

}  // namespace

std::size_t unacknowledged_bytes(int fd) noexcept {
  int count = 0;
  return ::ioctl(fd, SIOCOUTQ, &count) == 0 ? static_cast<std::size_t>(count) : 0;
}

bool has_empty_queues(int fd) noexcept {
  std::array<std::uint32_t, SK_MEMINFO_VARS> memory{};
  socklen_t size = sizeof memory;
  return ::getsockopt(fd, SOL_SOCKET, SO_MEMINFO, memory.data(), &size) == 0 && memory[SK_MEMINFO_RMEM_ALLOC] == 0 &&
         memory[SK_MEMINFO_WMEM_QUEUED] == 0 && memory[SK_MEMINFO_BACKLOG] == 0;
}

void reset_on_close(int fd) noexcept {
  const linger reset{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
}

closing_socket::closing_socket(int fd, std::optional<address> peer, close_mode mode, std::string unsent) noexcept
    : fd_(fd), state_{peer, std::move(unsent), mode} {
  // Now, so that the peer gets no clean end even if the process dies meanwhile.
  if (peer && mode != close_mode::clean) reset_on_close(fd);
}

closing_socket::closing_socket(closing_socket&& other) noexcept
    : fd_(std::exchange(other.fd_, -1)), state_(std::move(other.state_)), last_progress_(other.last_progress_) {}

bool closing_socket::advance() noexcept {
  const std::size_t before = state_.undelivered;
  const std::uint64_t discarded = state_.discarded;
  if (is_delivered()) {
    close();
    return true;
  }
  if (state_.undelivered < before) {
    last_progress_ = clock::now();
    state_.discarded_by_last_progress = state_.discarded;
  } else if (state_.discarded - state_.discarded_by_last_progress > flood_limit) {
    close_undelivered(lowlevel::log_level::debug, "the peer keeps sending, and does not read");
    return true;
  }
  state_.active = state_.undelivered < before || state_.discarded != discarded;
  return false;
}

/// Also true once the connection has failed, since waiting then saves nothing.
bool closing_socket::is_delivered() noexcept {
  if (!send_unsent()) return true;
  // Before discarding, or a peer that floods could keep this from noticing that it is done.
  const bool acknowledged = state_.end_sent && unacknowledged_bytes(fd_) == 0;
  const input_state input = discard_input(state_.peer ? usual_discards : thorough_discards);
  if (input == input_state::failed || acknowledged) return true;
  const bool clean = state_.mode == close_mode::clean;
  if (state_.unsent.empty() && !state_.peer) {
    // A Unix socket's bytes are with the peer already, which reads a reset after them if any input is left here.
    if (state_.discarded != 0 && ::shutdown(fd_, SHUT_RD) == 0) discard_input(thorough_discards);
    return true;
  }
  // After the peer's end no input can come, so the kernel delivers the rest by itself.
  if (state_.unsent.empty() && input == input_state::ended && (clean || is_disconnected(fd_))) return true;
  state_.undelivered = state_.unsent.size() + unacknowledged_bytes(fd_);
  if (clean && state_.unsent.empty() && (state_.undelivered != 0 || state_.discarded != 0) && !state_.end_sent) {
    if (resets_on_close(fd_)) return true;
    state_.end_sent = ::shutdown(fd_, SHUT_WR) == 0;
  }
  return state_.undelivered == 0;
}

/// False if the connection has failed.
bool closing_socket::send_unsent() noexcept {
  std::string& unsent = state_.unsent;
  while (!unsent.empty()) {
    const std::int64_t sent =
        system_call([&] { return ::send(fd_, unsent.data(), unsent.size(), MSG_DONTWAIT | MSG_NOSIGNAL); });
    if (sent < 0) return is_shortage(sent);
    unsent.erase(0, static_cast<std::size_t>(sent));
  }
  return true;
}

closing_socket::input_state closing_socket::discard_input(int most_calls) noexcept {
  std::array<std::byte, 16384> room;  // NOLINT(*-member-init)
  for (int calls = 0; calls < most_calls; ++calls) {
    // With MSG_TRUNC, TCP does not even copy the bytes.
    const std::int64_t got =
        system_call([&] { return ::recv(fd_, room.data(), room.size(), MSG_DONTWAIT | MSG_TRUNC); });
    if (got == 0) return input_state::ended;
    if (got < 0) return is_shortage(got) ? input_state::open : input_state::failed;
    state_.discarded += static_cast<std::uint64_t>(got);
  }
  return input_state::open;
}

void closing_socket::give_up(const char* why) noexcept {
  if (advance()) return;
  close_undelivered(may_warn() ? lowlevel::log_level::warning : lowlevel::log_level::debug, why);
}

void closing_socket::close_undelivered(lowlevel::log_level level, const char* why) noexcept {
  discard_input(thorough_discards);
  close();
  try {
    lowlevel::log(level, "closed the connection to " + (state_.peer ? state_.peer->to_string() : "a Unix socket") +
                             " with " + std::to_string(state_.undelivered) + " bytes undelivered: " + why);
  } catch (const std::bad_alloc&) {
    lowlevel::log(level, "closed a connection with bytes undelivered, and memory has run out");
  }
}

closing_socket::clock::time_point closing_socket::deadline() const noexcept {
  return last_progress_ + (state_.mode == close_mode::relayed_failure ? relay_stall_limit : stall_limit);
}

closing_socket::clock::time_point closing_socket::shutdown_deadline() const noexcept {
  const bool kernel_can_finish = state_.discarded == 0 && state_.unsent.empty();
  return kernel_can_finish ? std::min(deadline(), last_progress_ + silent_peer_limit) : deadline();
}

void closing_socket::close() noexcept {
  if (fd_ >= 0) ::close(std::exchange(fd_, -1));
}

}  // namespace plait::io_detail
