#include <plait/sync/detail/feed.hpp>

#include "arguments.hpp"

namespace plait::sync_detail {

feed::feed(quantity capacity)
    : capacity_(static_cast<std::size_t>(require_within("a broadcast's capacity", capacity, 1))) {}

bool feed::append(message& added) {
  lowlevel::wake_list wakes;
  const lowlevel::spin_guard guard(queue_.lock);
  if (is_closed()) return false;
  const std::uint64_t number = end();
  if (ring_.size() < capacity_) ring_.emplace_back();
  ring_[number % capacity_].swap(added);
  end_.store(number + 1, std::memory_order_release);
  queue_.waiters.wake_all(wakes);
  return true;
}

void feed::close() noexcept {
  queue_.wake_all([this] { closed_.store(true, std::memory_order_release); });
}

feed::message feed::latest() const noexcept {
  const lowlevel::spin_guard guard(queue_.lock);
  return ring_[(end() - 1) % capacity_];
}

feed::message feed_reader::read() {
  {
    const lowlevel::spin_guard guard(feed_->queue_.lock);
    const std::uint64_t unread = feed_->end() - next_;
    missed_ = unread > feed_->capacity_ ? unread - feed_->capacity_ : 0;
    next_ += missed_;
    if (unread != 0) return feed_->ring_[next_++ % feed_->capacity_];
    if (feed_->is_closed()) return nullptr;
  }
  lowlevel::throw_misuse("two tasks are receiving from one subscription: give each its own copy");
}

}  // namespace plait::sync_detail
