// What `broadcast` and `watch` are made of: the latest messages of a numbered sequence, and readers that each keep the
// number of their next. Messages are shared, so they are copied and destroyed outside the lock.
#pragma once

#include <plait/runtime/lowlevel/condition_operation.hpp>
#include <plait/runtime/quantity.hpp>
#include <plait/sync/channel_errors.hpp>

#include <memory>
#include <vector>

namespace plait::sync_detail {

class feed {
 public:
  using message = std::shared_ptr<void>;

  explicit feed(quantity capacity);

  /// Throws `channel_closed` if the feed is closed, and then leaves `value` as it was.
  template <class T, class U>
  void publish(U&& value) {
    if (is_closed()) throw_channel_closed();
    message added = std::make_shared<T>(std::forward<U>(value));
    if (append(added)) return;
    if constexpr (std::is_same_v<U, T> && std::is_move_assignable_v<T>)
      value = std::move(*static_cast<T*>(added.get()));  // NOLINT(bugprone-use-after-move): it is given back
    throw_channel_closed();
  }

  void close() noexcept;
  bool is_closed() const noexcept { return closed_.load(std::memory_order_acquire); }
  /// The number that the next message will have.
  std::uint64_t end() const noexcept { return end_.load(std::memory_order_acquire); }
  /// There must have been a message.
  message latest() const noexcept;

 private:
  friend class feed_reader;
  /// Leaves the message that was overwritten, if any, in `added`. False if the feed is closed.
  bool append(message& added);

  mutable lowlevel::wait_queue queue_;
  std::vector<message> ring_;  // message n is at n % capacity_
  std::size_t capacity_;
  std::atomic<std::uint64_t> end_{0};
  std::atomic<bool> closed_{false};
};

class feed_reader : public std::enable_shared_from_this<feed_reader> {
 public:
  feed_reader(std::shared_ptr<feed> source, std::uint64_t next) noexcept : feed_(std::move(source)), next_(next) {}
  // Moving copies, so a reader always has a feed.
  feed_reader(const feed_reader&) = default;
  feed_reader& operator=(const feed_reader&) = default;
  ~feed_reader() = default;

  /// Whether `read` would return without waiting. Only `read` makes that false again.
  bool is_ready() const noexcept { return feed_->end() != next_ || feed_->is_closed(); }
  lowlevel::wait_queue& queue() const noexcept { return feed_->queue_; }

  /// The oldest unread message that is left; null if the feed is closed and there is none.
  feed::message read();
  /// After a `read` that returned a message: goes back to where the reader was before.
  void undo_read() noexcept { next_ -= 1 + std::exchange(missed_, 0); }
  std::uint64_t missed() const noexcept { return missed_; }

 private:
  std::shared_ptr<feed> feed_;
  std::uint64_t next_;
  std::uint64_t missed_ = 0;
};

}  // namespace plait::sync_detail
