#pragma once

#include <plait/sync/subscription.hpp>

namespace plait {

/// A value that changes, such as a configuration. Subscribers get the latest, and skip those they were too slow for.
/// This is a handle, like `channel`. Every member may be called from any thread.
template <std::copy_constructible T>
class watch {
 public:
  explicit watch(T initial = T()) : feed_(std::make_shared<sync_detail::feed>(1)) { set(std::move(initial)); }
  watch(const watch&) = default;
  watch& operator=(const watch&) = default;
  ~watch() = default;

  /// Throws `channel_closed` after `close`, and then leaves `value` as it was.
  template <std::convertible_to<T> U = T>
  void set(U&& value) const {
    feed_->publish<T>(std::forward<U>(value));
  }

  T get() const { return *static_cast<const T*>(feed_->latest().get()); }

  /// Receives the present value at once, and then each change.
  subscription<T> subscribe() const { return subscription<T>({feed_, feed_->end() - 1}); }

  /// Subscribers get the last value, if they have not yet, and then see the end.
  void close() const noexcept { feed_->close(); }
  bool is_closed() const noexcept { return feed_->is_closed(); }

 private:
  std::shared_ptr<sync_detail::feed> feed_;
};

}  // namespace plait
