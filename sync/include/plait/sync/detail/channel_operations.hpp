#pragma once

#include <plait/runtime/lowlevel/operation.hpp>
#include <plait/sync/channel_errors.hpp>
#include <plait/sync/detail/channel_state.hpp>

namespace plait::sync_detail {

/// A move that throws in the partner's hands wakes a task with its operation still to do, so only such types retry.
/// `Derived` supplies `transfer move(state)` and `void* address()`.
template <class Derived, class T, channel_side Side>
class channel_operation : public lowlevel::operation<Derived, channel_waiter, !channel_state<T>::moves_safely> {
 public:
  static constexpr wait_reason reason = wait_reason::channel;
  explicit channel_operation(channel_state<T>& state) noexcept : state_(&state) {}

  [[gnu::always_inline]] bool attempt() noexcept {
    auto& self = static_cast<Derived&>(*this);
    if constexpr (moves_safely) {
      this->outcome = self.move(*state_);
    } else {
      try {
        this->outcome = self.move(*state_);
      } catch (...) {
        failure_ = std::current_exception();
        this->outcome = transfer::threw;
      }
    }
    return this->outcome != transfer::blocked;
  }

  bool may_be_ready() const noexcept { return state_->template may_be_ready<Side>(); }

  bool enlist() noexcept {
    this->value = static_cast<Derived&>(*this).address();
    return state_->template enlist<Side>(*this);
  }
  void delist() noexcept { state_->delist(Side, *this); }

  std::shared_ptr<void> own() const noexcept { return state_->share(); }

 protected:
  void clear_failure() noexcept { failure_ = {}; }
  void rethrow_failure() const {
    if constexpr (!moves_safely) {
      if (failure_) std::rethrow_exception(failure_);
    }
  }

 private:
  static constexpr bool moves_safely = channel_state<T>::moves_safely;

  channel_state<T>* state_;
  [[no_unique_address]] std::conditional_t<moves_safely, std::monostate, std::exception_ptr> failure_;
};

template <class T>
class [[nodiscard]] send_operation : public channel_operation<send_operation<T>, T, channel_side::sending> {
 public:
  template <class... Source>
  explicit send_operation(channel_state<T>& state, Source&&... source)
      : send_operation::channel_operation(state), outgoing_(std::forward<Source>(source)...) {}

  [[gnu::always_inline]] transfer move(channel_state<T>& state) { return state.send(outgoing_); }
  void* address() noexcept { return &outgoing_; }

  std::shared_ptr<void> own() {
    outgoing_.own();
    return send_operation::channel_operation::own();
  }

  /// A value that a move leaves as it is can be sent again.
  static void restart() noexcept
    requires is_plain_value<T>
  {}

  void take() const {
    this->rethrow_failure();
    if (this->outcome != transfer::done) [[unlikely]]
      throw_failed_send(this->outcome);
  }
  std::error_code error() const noexcept {
    return this->outcome == transfer::closed ? make_error_code(channel_errc::closed) : std::error_code();
  }

 private:
  outgoing<T> outgoing_;
};

template <class T>
class [[nodiscard]] receive_operation : public channel_operation<receive_operation<T>, T, channel_side::receiving> {
 public:
  explicit receive_operation(channel_state<T>& state) noexcept : receive_operation::channel_operation(state) {}

  [[gnu::always_inline]] transfer move(channel_state<T>& state) { return state.receive(incoming_); }
  void* address() noexcept { return std::addressof(incoming_); }

  std::optional<T> take() {
    this->rethrow_failure();
    // Field by field: one wide load of what has just been stored in two parts would stall.
    if (!incoming_) return std::nullopt;
    return std::optional<T>(std::in_place, std::move(*incoming_));
  }

  void restart() noexcept {
    incoming_.reset();
    this->clear_failure();
  }

 private:
  std::optional<T> incoming_;
};

}  // namespace plait::sync_detail
