#pragma once

#include <plait/io/detail/closing.hpp>
#include <plait/runtime/log.hpp>

#include <string>

namespace plait::io_detail {

/// The bytes written to the socket `fd` that its peer has not yet taken; 0 if that is unknown.
std::size_t unacknowledged_bytes(int fd) noexcept;

/// Whether a TCP socket has no byte unread and none unacknowledged. It takes one system call, where `advance` takes
/// two.
bool has_empty_queues(int fd) noexcept;

/// Makes the close of a TCP socket a reset, which drops what is unsent.
void reset_on_close(int fd) noexcept;

/// A stream socket that its owner has closed, and whose number stays open until nothing that was written can be lost.
/// Threads: one at a time.
class closing_socket {
 public:
  using clock = std::chrono::steady_clock;

  /// Takes over `fd`. `peer` is its address if it is a TCP socket, and empty if it is a Unix socket.
  closing_socket(int fd, std::optional<address> peer, close_mode mode, std::string unsent) noexcept;
  closing_socket(closing_socket&& other) noexcept;
  closing_socket& operator=(closing_socket&&) = delete;
  ~closing_socket() { close(); }

  /// Sends what is unsent, discards the input, and closes the number if that is safe now. True once it is closed.
  bool advance() noexcept;

  /// Closes the number though bytes are undelivered, and logs that, with `why`.
  void give_up(const char* why) noexcept;

  /// When the peer last took a byte, or else when the wait began. These three are for after an `advance` that returned
  /// false.
  clock::time_point last_progress() const noexcept { return last_progress_; }
  /// When to give up, if it takes no more.
  clock::time_point deadline() const noexcept;
  /// Until when the end of a runtime or of the process waits for it.
  clock::time_point shutdown_deadline() const noexcept;

  /// Whether the last `advance` sent, delivered or discarded anything.
  bool is_active() const noexcept { return state_.active; }

 private:
  enum class input_state : std::uint8_t { open, ended, failed };

  bool is_delivered() noexcept;
  bool send_unsent() noexcept;
  input_state discard_input(int most_calls) noexcept;
  void close_undelivered(lowlevel::log_level level, const char* why) noexcept;
  void close() noexcept;

  struct state {
    std::optional<address> peer;
    std::string unsent;
    close_mode mode;
    std::size_t undelivered = SIZE_MAX;  // at the last `advance`
    std::uint64_t discarded = 0;         // bytes of input
    std::uint64_t discarded_by_last_progress = 0;
    bool end_sent = false;
    bool active = false;
  };

  int fd_;
  state state_;
  clock::time_point last_progress_;
};

}  // namespace plait::io_detail
