// The value of a send.
//
// `send(std::move(v))` must leave `v` alone unless it succeeds, and `auto op = send(make())` must not dangle. C++
// cannot tell those arguments apart. So a send borrows an rvalue only until the end of the full expression. Its
// parameter, an `rvalue_argument`, is destroyed then, just before any temporary that it refers to, and moves the value
// into the send if that still exists. By then the send may be running on another thread, so a `senders_guard` guards
// the link between the two, and every use of the value.
#pragma once

#include <plait/sync/detail/channel_lock.hpp>

#include <exception>
#include <memory>
#include <optional>
#include <variant>

namespace plait::sync_detail {

/// Moving such a value leaves it as it is, so there is no need to borrow.
template <class T>
concept is_plain_value = std::is_trivially_move_constructible_v<T> && std::is_trivially_destructible_v<T>;

template <class T>
class outgoing;

template <class T>
class rvalue_argument {
 public:
  template <std::same_as<T> U>
  rvalue_argument(U&& value) noexcept : value_(std::addressof(value)) {}  // NOLINT(*-explicit-*)
  rvalue_argument(const rvalue_argument&) = delete;
  rvalue_argument& operator=(const rvalue_argument&) = delete;
  ~rvalue_argument() {
    // Acquire: pairs with outgoing::unlink(), after which the send no longer touches the value.
    if (borrower_.load(std::memory_order_acquire) != nullptr) [[unlikely]]
      hand_over();
  }

 private:
  friend outgoing<T>;

  [[gnu::noinline]] void hand_over() noexcept {
    const senders_guard guard(*lock_);
    if (outgoing<T>* send = borrower_.load(std::memory_order_relaxed)) send->take_over();
  }

  T* value_;
  channel_lock* lock_ = nullptr;
  std::atomic<outgoing<T>*> borrower_{nullptr};
};

template <class T>
class outgoing {
 public:
  /// Borrows for as long as it lives.
  explicit outgoing(T& borrowed) noexcept : borrowed_(std::addressof(borrowed)) {}
  /// Borrows for as long as `lender` lives. `lock` is the channel's.
  outgoing(rvalue_argument<T>& lender, channel_lock& lock) noexcept
      : borrowed_(lender.value_), lock_(&lock), lender_(&lender) {
    lender.lock_ = &lock;
    lender.borrower_.store(this, std::memory_order_relaxed);
  }
  template <class U>
  outgoing(std::in_place_t tag, U&& value) : owned_(tag, std::forward<U>(value)) {}

  outgoing(outgoing&& other) noexcept(moves_safely) : borrowed_(other.borrowed_), lock_(other.lock_) {
    if (other.is_linked()) {
      const senders_guard guard(*lock_);
      if (rvalue_argument<T>* lender = other.lender_.load(std::memory_order_relaxed)) {
        other.lender_.store(nullptr, std::memory_order_relaxed);
        lender_.store(lender, std::memory_order_relaxed);
        lender->borrower_.store(this, std::memory_order_relaxed);
        return;
      }
    }
    failure_ = other.failure_;
    if (other.owned_) owned_.emplace(std::move(*other.owned_));
  }
  outgoing& operator=(outgoing&&) = delete;

  ~outgoing() {
    if (!is_linked()) return;
    const senders_guard guard(*lock_);
    unlink();
  }

  /// Calls `sink` with the value as an rvalue. Needs the channel's lock, or while that is split the senders'.
  template <class Sink>
  void move_to(Sink sink) {
    rethrow_failure();
    sink(std::move(owned_ ? *owned_ : *borrowed_));
    unlink();
  }

  /// Stops borrowing, for a send that becomes a task.
  void own() {
    if (is_linked()) {
      const senders_guard guard(*lock_);
      if (is_linked()) take_over();
    }
    rethrow_failure();
    if (!owned_) owned_.emplace(std::move(*borrowed_));
  }

 private:
  friend rvalue_argument<T>;
  static constexpr bool moves_safely = std::is_nothrow_move_constructible_v<T>;

  // Acquire: pairs with unlink() in the lender's take_over(), which has filled `owned_`.
  bool is_linked() const noexcept { return lender_.load(std::memory_order_acquire) != nullptr; }

  /// Needs the lock.
  void take_over() noexcept {
    try {
      owned_.emplace(std::move(*borrowed_));
    } catch (...) {
      if constexpr (!moves_safely) failure_ = std::current_exception();
    }
    unlink();
  }

  /// Needs the lock. The side that is not calling may be destroyed as soon as its pointer is null.
  void unlink() noexcept {
    rvalue_argument<T>* lender = lender_.load(std::memory_order_relaxed);
    if (lender == nullptr) return;
    lender_.store(nullptr, std::memory_order_release);
    lender->borrower_.store(nullptr, std::memory_order_release);
  }

  void rethrow_failure() const {
    if constexpr (!moves_safely) {
      if (failure_) std::rethrow_exception(failure_);
    }
  }

  std::optional<T> owned_;
  T* borrowed_ = nullptr;
  channel_lock* lock_ = nullptr;
  std::atomic<rvalue_argument<T>*> lender_{nullptr};
  // What take_over() met, which is thrown when the value is wanted.
  [[no_unique_address]] std::conditional_t<moves_safely, std::monostate, std::exception_ptr> failure_;
};

template <is_plain_value T>
class outgoing<T> {
 public:
  explicit outgoing(T& value) noexcept : value_(std::move(value)) {}
  template <class U>
  outgoing(std::in_place_t /*tag*/, U&& value) : value_(static_cast<T>(std::forward<U>(value))) {}

  template <class Sink>
  void move_to(Sink sink) {
    sink(std::move(value_));
  }
  static void own() noexcept {}

 private:
  T value_;
};

}  // namespace plait::sync_detail
