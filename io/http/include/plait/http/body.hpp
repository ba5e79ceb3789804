#pragma once

#include <plait/io/buffer.hpp>
#include <plait/runtime/lowlevel/frame_allocated.hpp>
#include <plait/runtime/task.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace plait::http {

class message_body;
class request;
class response;

/// Where a streamed body goes. Threads: one task at a time.
class body_writer {
 public:
  body_writer() noexcept = default;
  body_writer(const body_writer&) = delete;
  body_writer& operator=(const body_writer&) = delete;
  virtual ~body_writer() = default;

  /// Adds the bytes to the body, and waits while the peer is behind. They leave within about a millisecond. Throws
  /// `std::system_error` if the peer has gone or has stalled. Cancelled: the message may be left unfinished.
  task<> write_all(const_buffer bytes PLAIT_LIFETIMEBOUND);

  /// Sends what was written without that delay.
  virtual task<> flush();

 private:
  friend message_body;
  virtual task<> put(std::string_view bytes) = 0;

  std::optional<std::uint64_t> left_;  // of a body whose size was declared
};

namespace internal {

struct access;
struct file_part;
struct upgraded_connection;

/// Makes a callable that may be move-only fit for a `std::function`. Copies share it.
template <class F>
auto shared(F f) {
  return [held = std::make_shared<F>(std::move(f))](auto&&... arguments) {
    return (*held)(std::forward<decltype(arguments)>(arguments)...);
  };
}

/// The part of a body that is not in memory.
class body_source : public lowlevel::frame_allocated {
 public:
  body_source() noexcept = default;
  body_source(const body_source&) = delete;
  body_source& operator=(const body_source&) = delete;
  virtual ~body_source() = default;

  /// The next part, which lasts until the next call; empty at the end. By default it throws `std::logic_error`.
  virtual task<std::string_view> next();
  /// By default, each part that `next` gives.
  virtual task<> write_to(body_writer& out);
  /// Fits the response that it belongs to to the request. Returns a body to take its place, if any.
  virtual std::optional<message_body> prepare(const request& asked, response& answer);
  /// Null unless the kernel can send it.
  virtual const file_part* as_file() noexcept { return nullptr; }
  /// Runs the protocol that a response with status 101 switches to.
  virtual task<> take_over(upgraded_connection& connection);

  std::optional<std::uint64_t> size;  // of what is left
  bool is_spoilt = false;             // some of it was lost
  bool is_endless = false;            // a drain ends it
};

}  // namespace internal

/// The body of a request or a response: text in memory, or a stream. It is move-only, and can be read once.
/// Threads: one task at a time.
class message_body {
 public:
  using producer = std::function<task<>(body_writer&)>;

  // NOLINTBEGIN(*-explicit-*)
  message_body() noexcept = default;
  message_body(std::string text) noexcept : text_(std::move(text)) {}
  message_body(std::string_view text) : text_(text) {}
  message_body(const char* text) : text_(text) {}
  // NOLINTEND(*-explicit-*)

  /// A body that `produce(writer)` writes while it is being sent. If `size` is given, writing more or less than that
  /// throws `std::logic_error`.
  template <std::invocable<body_writer&> Producer>
  static message_body stream(Producer produce, std::optional<std::uint64_t> size = std::nullopt) {
    return produced_by(internal::shared(std::move(produce)), size, false);
  }

  /// How many bytes are left, if that is known.
  std::optional<std::uint64_t> size() const noexcept {
    if (!source_) return held().size();
    return source_->size && !source_->is_spoilt ? std::optional(*source_->size + held().size()) : std::nullopt;
  }

  /// Reads at least one byte; 0 only at the end. Throws `std::logic_error` for a body that a producer writes.
  /// Cancelled: nothing was read.
  task<std::size_t> read(mutable_buffer room) PLAIT_LIFETIMEBOUND;

  /// All that is left. Throws `std::system_error(errc::too_large)` as soon as that is known to be over `limit` bytes,
  /// and `std::logic_error` if it was called before. If it fails or is cancelled half-way, later reads fail with
  /// `io_errc::partial_transfer`.
  task<std::string> read_all(std::uint64_t limit) PLAIT_LIFETIMEBOUND { return collect(limit, false); }

  /// Writes all that is left. A failure spoils the body likewise.
  task<> write_to(body_writer& out) PLAIT_LIFETIMEBOUND;

 private:
  friend internal::access;
  friend request;
  friend response;

  static message_body produced_by(producer produce, std::optional<std::uint64_t> size, bool is_endless);
  task<std::string> collect(std::uint64_t limit, bool is_request);
  std::string_view held() const noexcept {
    return used_ < text_.size() ? std::string_view(text_).substr(used_) : part_;
  }
  void require_unspoilt() const;
  void drop(std::size_t count) noexcept;

  // The bytes come from these in turn.
  std::string text_;
  std::size_t used_ = 0;
  std::string_view part_;  // what a `read` left of the source's latest part
  std::unique_ptr<internal::body_source> source_;
  bool collected_ = false;
};

}  // namespace plait::http
