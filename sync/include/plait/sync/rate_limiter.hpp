#pragma once

#include <plait/runtime/lowlevel/spin_lock.hpp>
#include <plait/runtime/quantity.hpp>
#include <plait/runtime/sleep.hpp>

namespace plait {

/// A token bucket, which starts full and refills evenly. Tokens are granted in the order of asking. Every member may be
/// called from any thread. It must outlive its waiters.
class rate_limiter {
  /// A place in the queue, which its operation keeps from one wait to the next. Only the first has a timer.
  struct request : lowlevel::list_links {
    lowlevel::wait_list<> turn;  // holds the operation's waiter while it waits to be first
    std::int64_t count = 0;
    bool queued = false;  // only its operation reads or writes this
  };

 public:
  /// The most tokens in a period or a burst.
  static constexpr std::int64_t most = std::int64_t{1} << 61;

  class [[nodiscard]] acquire_operation : public lowlevel::driver<acquire_operation, true> {
   public:
    static constexpr wait_reason reason = wait_reason::timer;
    acquire_operation(rate_limiter& source, quantity count);
    acquire_operation(acquire_operation&& other) noexcept : source_(other.source_) {
      request_.count = other.request_.count;
    }
    acquire_operation& operator=(acquire_operation&&) = delete;
    ~acquire_operation() { forfeit(); }

    bool try_complete() noexcept;
    bool begin_wait(lowlevel::ticket wait) noexcept;
    bool end_wait() noexcept;
    void forfeit() noexcept;
    static bool consumed() noexcept { return true; }
    static void take() noexcept {}
    void restart();

   private:
    rate_limiter* source_;
    request request_;
    lowlevel::waiter waiter_;
    std::optional<sleep_operation> alarm_;
    bool granted_ = false;
  };

  /// `count` tokens come in each `period`, and the bucket holds `burst`, or else `count`. Throws
  /// `std::system_error(invalid_argument)` unless all are positive.
  template <class Rep, class Period>
  rate_limiter(quantity count, std::chrono::duration<Rep, Period> period, std::optional<quantity> burst = {})
      : rate_limiter(lowlevel::clamp_span(period), count, burst.value_or(count)) {}
  rate_limiter(const rate_limiter&) = delete;
  rate_limiter& operator=(const rate_limiter&) = delete;
  /// A waiter that has just passed on its turn may still be leaving.
  ~rate_limiter() { const lowlevel::spin_guard last_user(lock_); }

  /// Waits for `count` tokens, and uses them up. Throws `std::system_error(invalid_argument)` if that is negative or
  /// more than the bucket holds. Cancelled: none were taken, and those behind move up.
  acquire_operation acquire(quantity count = 1) PLAIT_LIFETIMEBOUND { return {*this, count}; }

  /// False, with none taken, if there are too few or others are waiting.
  [[nodiscard]] bool try_acquire(quantity count = 1) { return acquire(count).try_complete(); }

  /// `acquire` for a thread, or for plain code in a task.
  void blocking_acquire(quantity count = 1) { lowlevel::wait_blocking(acquire(count)); }

 private:
  /// Tokens times the period in nanoseconds, so that each nanosecond adds `count_` and nothing is rounded.
  using credit = __int128_t;

  rate_limiter(steady_clock::duration period, quantity count, quantity burst);

  // These need the lock.
  credit price_of(std::int64_t tokens) const noexcept { return credit{tokens} * period_.count(); }
  void refill(steady_clock::time_point now) noexcept;
  steady_clock::time_point time_of(std::int64_t tokens) const noexcept;
  void remove(request& who, lowlevel::wake_list& wakes) noexcept;

  std::int64_t count_;
  std::int64_t burst_;
  steady_clock::duration period_;
  lowlevel::spin_lock lock_;  // guards the rest
  lowlevel::intrusive_list<request> queue_;
  steady_clock::time_point refilled_;
  credit credit_;
};

}  // namespace plait
