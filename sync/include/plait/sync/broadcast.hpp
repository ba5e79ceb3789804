#pragma once

#include <plait/sync/subscription.hpp>

namespace plait {

/// Delivers every value to every subscriber, and never makes a sender wait. It keeps the last `capacity` values; a
/// subscriber that falls further behind skips to the oldest of those, and `missed()` tells it by how much.
/// This is a handle, like `channel`. Every member may be called from any thread.
template <std::copy_constructible T>
class broadcast {
 public:
  /// Throws `std::system_error(invalid_argument)` unless `capacity` is positive.
  explicit broadcast(quantity capacity) : feed_(std::make_shared<sync_detail::feed>(capacity)) {}
  broadcast(const broadcast&) = default;
  broadcast& operator=(const broadcast&) = default;
  ~broadcast() = default;

  /// Throws `channel_closed` after `close`, and then leaves `value` as it was.
  template <std::convertible_to<T> U = T>
  void send(U&& value) const {
    feed_->publish<T>(std::forward<U>(value));
  }

  /// Receives what is sent from now on.
  subscription<T> subscribe() const { return subscription<T>({feed_, feed_->end()}); }

  /// Subscribers read what is left, and then see the end.
  void close() const noexcept { feed_->close(); }
  bool is_closed() const noexcept { return feed_->is_closed(); }

 private:
  std::shared_ptr<sync_detail::feed> feed_;
};

}  // namespace plait
