#pragma once

#include <plait/runtime/lowlevel/condition_operation.hpp>

#include <exception>
#include <memory>

namespace plait {
namespace sync_detail {

/// The part of a promise that does not depend on the value's type.
class promise_core {
 public:
  promise_core() noexcept = default;
  promise_core(const promise_core&) = delete;
  promise_core& operator=(const promise_core&) = delete;
  /// Logs an exception or an error code that was set and never received.
  ~promise_core();

  /// True for the first to call it, which must then `publish`.
  bool claim() noexcept { return !claimed_.exchange(true, std::memory_order_relaxed); }
  void fail(std::exception_ptr error) noexcept { error_ = std::move(error); }
  void fail(std::error_code code) noexcept { code_ = code; }
  void publish() noexcept { published_.set(); }
  /// The last copy of the promise has gone.
  void abandon() noexcept;
  /// Throws `std::logic_error` the second time.
  void claim_future();

  /// Set once the result has been stored.
  const lowlevel::event_flag& published() const noexcept { return published_; }
  /// The code that was set, if any, which thereby counts as received.
  std::error_code receive_code() noexcept;
  void throw_failure();

 private:
  lowlevel::event_flag published_;
  std::exception_ptr error_;
  std::error_code code_;
  std::atomic<bool> claimed_{false};
  std::atomic<bool> has_future_{false};
  bool received_ = false;
};

template <class T>
struct promise_state : promise_core {
  [[no_unique_address]] lowlevel::slot<T> value;
};

}  // namespace sync_detail

/// The right to a promise's result. It is move-only. Threads: one waiter at a time.
template <class T = void>
class future {
 public:
  class [[nodiscard]] wait_operation
      : public lowlevel::condition_operation<wait_operation, const lowlevel::event_flag> {
   public:
    static constexpr wait_reason reason = wait_reason::event;
    explicit wait_operation(future& owner)
        : wait_operation::condition_operation(owner.require_state().published()), owner_(&owner) {}

    /// If another wait has taken the value meanwhile, the source is gone, and `take` says so.
    bool attempt() const noexcept {
      return !owner_->valid() || &owner_->state_->published() != &this->source() || owner_->ready();
    }
    void restart() const { require_same_state(); }
    std::error_code error() const noexcept {
      return owner_->valid() ? owner_->state_->receive_code() : std::error_code();
    }
    T take() const {
      require_same_state().throw_failure();
      return std::exchange(owner_->state_, nullptr)->value.take();
    }

   private:
    sync_detail::promise_core& require_same_state() const {
      sync_detail::promise_core& state = owner_->require_state();
      if (&state.published() != &this->source())
        lowlevel::throw_misuse("this future was assigned to while it was being waited for");
      return state;
    }

    future* owner_;
  };

  future() noexcept = default;
  explicit future(std::shared_ptr<sync_detail::promise_state<T>> state) noexcept : state_(std::move(state)) {}
  future(future&&) noexcept = default;
  future& operator=(future&&) noexcept = default;
  ~future() = default;

  /// False once the future has been moved from, or has returned its value.
  bool valid() const noexcept { return state_ != nullptr; }
  bool ready() const noexcept { return valid() && state_->published().is_ready(); }

  /// Waits for the value, or throws the failure: `std::system_error(std::future_errc::broken_promise)` if every copy of
  /// the promise was destroyed unset. Cancelled: nothing was taken, and the future stays valid.
  wait_operation operator co_await() { return wait_operation(*this); }

  /// The same for a thread, or for plain code in a task.
  T get() { return lowlevel::wait_blocking(wait_operation(*this)); }

 private:
  sync_detail::promise_core& require_state() const {
    if (!state_) lowlevel::throw_misuse("this future is empty: it was moved from, or its value has been taken");
    return *state_;
  }

  std::shared_ptr<sync_detail::promise_state<T>> state_;
};

/// Carries one result from a callback to a task. Copies share it, so a promise fits in a `std::function`. The first to
/// set it wins, and the others get false. Threads: any, also after the future or its runtime has gone.
template <class T = void>
class promise {
  static_assert(!std::is_reference_v<T>, "a promise carries a value: for a reference, use a pointer");

 public:
  promise() : keeper_(std::make_shared<keeper>()) {}

  /// Throws `std::logic_error` the second time.
  future<T> get_future() const {
    state()->claim_future();
    return future<T>(state());
  }

  /// If constructing the value throws, the future gets that exception.
  template <std::convertible_to<T> U = T>
    requires(!std::is_void_v<T>)
  bool set_value(U&& value) const {
    return settle([&](sync_detail::promise_state<T>& target) { target.value.put(std::forward<U>(value)); });
  }
  bool set_value() const
    requires std::is_void_v<T>
  {
    return settle([](sync_detail::promise_core& /*target*/) {});
  }

  /// The future throws `error`. Throws `std::logic_error` if that is null.
  bool set_exception(std::exception_ptr error) const {
    if (!error) lowlevel::throw_misuse("promise::set_exception was given no exception");
    return settle([&](sync_detail::promise_core& target) { target.fail(std::move(error)); });
  }

  /// The future throws a `std::system_error` with `code`. Throws `std::logic_error` if that is no error.
  bool set_error(std::error_code code) const {
    if (!code) lowlevel::throw_misuse("promise::set_error was given a code that is no error");
    return settle([&](sync_detail::promise_core& target) { target.fail(code); });
  }

 private:
  /// What the copies share, and the future does not.
  struct keeper {
    ~keeper() { state->abandon(); }
    const std::shared_ptr<sync_detail::promise_state<T>> state = std::make_shared<sync_detail::promise_state<T>>();
  };

  std::shared_ptr<sync_detail::promise_state<T>> state() const {
    if (!keeper_) lowlevel::throw_misuse("this promise was moved from");
    return keeper_->state;
  }

  template <class Store>
  bool settle(Store store) const {
    // A reference of its own: the waiter may own this promise, and destroy it as soon as it has the result.
    const std::shared_ptr<sync_detail::promise_state<T>> target = state();
    if (!target->claim()) return false;
    try {
      store(*target);
    } catch (...) {
      target->fail(std::current_exception());
    }
    target->publish();
    return true;
  }

  std::shared_ptr<keeper> keeper_;
};

}  // namespace plait
