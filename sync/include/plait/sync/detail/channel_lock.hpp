// The locks of a channel.
//
// One lock for both ends would pass between two cores at every message. So a channel whose lock keeps changing threads
// is *split*: each end walks the buffer under a lock of its own, and counts its values. It reads the other's count only
// when it has used up what the last reading allowed, and takes the channel's lock only to go on to another block of the
// buffer. Whoever has to wait, or closes the channel, ends the split first.
#pragma once

#include <plait/runtime/lowlevel/biased_lock.hpp>
#include <plait/sync/detail/value_queue.hpp>

#include <memory>
#include <optional>

namespace plait::sync_detail {

/// The senders' or the receivers' part of a split channel. Whoever takes both locks takes the channel's first.
class alignas(128) channel_end {
 public:
  enum class outcome : std::uint8_t { done, blocked, needs_channel };

  /// `lead` is how far its count may be ahead of the other end's.
  explicit channel_end(std::size_t lead) noexcept : lead_(lead) {}

  /// Calls `use` with the next place, if there is one.
  template <class T, class Use>
  outcome use_next(const channel_end& other, Use use) noexcept {
    const lowlevel::spin_guard guard(lock_);
    if (places_.next == places_.end) [[unlikely]] {
      if (places_.first == places_.end) return outcome::needs_channel;
      places_.next = places_.first;
    }
    if (allowed_ == 0 && !look_at(other)) return outcome::blocked;
    T* const place = static_cast<T*>(places_.next);
    use(place);
    places_.next = static_cast<void*>(place + 1);
    if (--allowed_ == 0) is_close_behind_.store(allowed_few_, std::memory_order_relaxed);
    set_count(count() + 1);
    return outcome::done;
  }

  /// Whether the channel is still split, and the other end allows this one nothing.
  bool is_blocked(const channel_end& other) noexcept {
    const lowlevel::spin_guard guard(lock_);
    return places_.end != nullptr && allowed_ == 0 && !look_at(other);
  }

  /// A hint: its last look at the other end allowed few values, and it has used them up.
  bool is_close_behind() const noexcept { return is_close_behind_.load(std::memory_order_relaxed); }

  // Acquire and release: a count hands the places that it covers to the other end.
  std::size_t count() const noexcept { return count_.load(std::memory_order_acquire); }
  void set_count(std::size_t count) noexcept { count_.store(count, std::memory_order_release); }

  lowlevel::spin_lock& lock() noexcept { return lock_; }

  /// Gives it other places, or none, and returns the first that it has not used. Needs the channel's lock and this one.
  void* exchange(places given) noexcept {
    allowed_ = 0;
    return std::exchange(places_, given).next;
  }

 private:
  bool look_at(const channel_end& other) noexcept {
    constexpr std::size_t few = 8;
    allowed_ = other.count() + lead_ - count();
    allowed_few_ = allowed_ < few;
    is_close_behind_.store(false, std::memory_order_relaxed);
    return allowed_ != 0;
  }

  lowlevel::spin_lock lock_;
  std::atomic<bool> is_close_behind_{false};
  bool allowed_few_ = false;
  places places_;
  std::size_t allowed_ = 0;
  const std::size_t lead_;
  // On a line of its own, so that a look does not take the lock's line from this end.
  alignas(64) std::atomic<std::size_t> count_{0};
};

struct channel_ends {
  explicit channel_ends(std::size_t capacity) noexcept : sending(capacity), receiving(0) {}

  /// The values in the buffer. Needs the lock of either end.
  std::size_t size() const noexcept { return sending.count() - receiving.count(); }

  channel_end sending;
  channel_end receiving;
};

struct channel_lock : lowlevel::biased_lock {
  std::unique_ptr<channel_ends> ends;  // created at the first split, under the lock
};

/// Keeps every sender out, also one that has places of its own.
class [[nodiscard]] senders_guard {
 public:
  explicit senders_guard(channel_lock& lock) noexcept : whole_(lock) {
    if (lock.ends) end_.emplace(lock.ends->sending.lock());
  }

 private:
  lowlevel::biased_guard whole_;
  std::optional<lowlevel::spin_guard> end_;
};

}  // namespace plait::sync_detail
