#pragma once

#include <plait/sync/channel_errors.hpp>
#include <plait/sync/detail/feed.hpp>

namespace plait {

/// One reader's place in a `broadcast` or a `watch`, which it keeps alive. A copy reads on from the same place, by
/// itself. Threads: one task at a time.
template <class T>
class subscription {
 public:
  class [[nodiscard]] receive_operation
      : public lowlevel::condition_operation<receive_operation, sync_detail::feed_reader> {
   public:
    static constexpr wait_reason reason = wait_reason::channel;
    explicit receive_operation(std::shared_ptr<sync_detail::feed_reader> reader) noexcept
        : receive_operation::condition_operation(*reader), reader_(std::move(reader)) {}

    std::optional<T> take() const {
      const sync_detail::feed::message message = reader_->read();
      if (!message) return std::nullopt;
      try {
        return std::optional<T>(std::in_place, *static_cast<const T*>(message.get()));
      } catch (...) {
        reader_->undo_read();
        throw;
      }
    }

    std::shared_ptr<void> own() const { return reader_->shared_from_this(); }

   private:
    // Const, so that moving copies it, and a named receive can go into many selects.
    const std::shared_ptr<sync_detail::feed_reader> reader_;
  };

  explicit subscription(const sync_detail::feed_reader& reader)
      : reader_(std::make_shared<sync_detail::feed_reader>(reader)) {}
  // Moving copies, so a subscription is never empty.
  subscription(const subscription& other) : subscription(*other.reader_) {}
  subscription& operator=(const subscription& other) noexcept {
    if (this != &other) *reader_ = *other.reader_;
    return *this;
  }
  ~subscription() = default;

  /// Waits for a copy of the next value; empty once the source is closed and all are read. It keeps a temporary
  /// subscription alive. Cancelled, or if copying throws: none was read.
  receive_operation recv() & noexcept PLAIT_LIFETIMEBOUND {
    return receive_operation({std::shared_ptr<void>(), reader_.get()});  // a pointer that owns nothing is free to copy
  }
  receive_operation recv() && noexcept { return receive_operation(reader_); }

  /// Receives if that needs no wait. Else the error is `channel_errc::empty` or `closed`.
  result<T> try_recv() {
    if (!reader_->is_ready()) return make_error_code(channel_errc::empty);
    std::optional<T> value = recv().take();
    if (!value) return make_error_code(channel_errc::closed);
    return result<T>(std::in_place, std::move(*value));
  }

  /// `recv` for a thread, or for plain code in a task.
  std::optional<T> blocking_recv() { return lowlevel::wait_blocking(recv()); }

  /// How many values were overwritten, unread, just before the one that was received last.
  std::uint64_t missed() const noexcept { return reader_->missed(); }

 private:
  std::shared_ptr<sync_detail::feed_reader> reader_;  // shared only with its receives
};

}  // namespace plait
