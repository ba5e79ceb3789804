#pragma once

#include <plait/sync/channel_errors.hpp>
#include <plait/sync/detail/feed.hpp>

namespace plait {

/// One reader's place in a `broadcast` or a `watch`, which it keeps alive. A copy reads on from the same place, by
/// itself. Threads: one task at a time.
template <class T>
class subscription {
 public:
  class [[nodiscard]] receive_operation : public detail::gate_base<receive_operation, detail::feed_reader> {
   public:
    static constexpr wait_reason reason = wait_reason::channel;
    explicit receive_operation(detail::feed_reader& reader) noexcept : receive_operation::gate_base(reader) {}

    std::optional<T> take() const {
      const detail::feed::message message = this->gate().read();
      if (!message) return std::nullopt;
      return std::optional<T>(std::in_place, *static_cast<const T*>(message.get()));
    }
  };

  explicit subscription(const detail::feed_reader& reader) noexcept : reader_(reader) {}

  /// Waits for a copy of the next value; empty once the source is closed and all are read. Cancelled: none was read.
  receive_operation recv() noexcept { return receive_operation(reader_); }

  /// Receives if that needs no wait. Else the error is `channel_errc::empty` or `closed`.
  result<T> try_recv() {
    if (!reader_.is_open()) return make_error_code(channel_errc::empty);
    std::optional<T> value = recv().take();
    if (!value) return make_error_code(channel_errc::closed);
    return result<T>(std::in_place, std::move(*value));
  }

  /// `recv` for a thread, or for plain code in a task.
  std::optional<T> blocking_recv() { return lowlevel::wait_blocking(recv()); }

  /// How many values were overwritten, unread, just before the one that was received last.
  std::uint64_t missed() const noexcept { return reader_.missed(); }

 private:
  detail::feed_reader reader_;
};

}  // namespace plait
