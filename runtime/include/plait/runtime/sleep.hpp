#pragma once

#include <plait/runtime/clock.hpp>
#include <plait/runtime/lowlevel/operation.hpp>

#include <optional>

namespace plait {
namespace detail {

/// For messages. It fits in the padding of a timer.
using rough_duration = std::chrono::duration<float, std::nano>;

struct timer_waiter : lowlevel::waiter {
  steady_clock::time_point deadline;
  std::uint32_t later = 0;      // for prefetching: the low half of the address of one further on in its list
  std::uint16_t processor = 0;  // whose wheel lists it
  std::uint16_t slot = 0;
  std::uint8_t duration_bits = 0;  // it was set for less than 2^duration_bits ns
};

}  // namespace detail

/// The operation of `sleep`, and the timer that other operations build on.
class [[nodiscard]] sleep_operation : public lowlevel::operation<sleep_operation, detail::timer_waiter> {
 public:
  static constexpr wait_reason reason = wait_reason::timer;

  /// `now` is the present, as the caller has just read it.
  sleep_operation(steady_clock::time_point until, steady_clock::time_point now) noexcept;
  /// Never ends.
  sleep_operation() noexcept { deadline = steady_clock::time_point::max(); }
  /// Leaves `other` with its deadline, so that a named sleep can bound a whole loop of selects.
  sleep_operation(sleep_operation&& other) noexcept
      : due_(other.due_), fresh_(std::exchange(other.fresh_, false)), span_(other.span_) {
    deadline = other.deadline;
    duration_bits = other.duration_bits;
  }

  bool attempt() noexcept;
  bool enlist() noexcept;
  void delist() noexcept;
  static void take() noexcept {}
  static void restart() noexcept {}

  /// What it was set for.
  detail::rough_duration span() const noexcept { return span_; }

 private:
  bool due_ = false;
  bool fresh_ = true;  // the first attempt goes by the time that its creator read
  detail::rough_duration span_{};
};

/// The operation of `sleep_until` on any clock but the steady one. It sets a steady timer for the time that is left,
/// and reads its own clock again when that expires, and whenever the system clock is set.
class [[nodiscard]] clock_sleep_operation : public lowlevel::driver<clock_sleep_operation, true> {
  using exact_time = std::chrono::duration<long double, std::nano>;

 public:
  static constexpr wait_reason reason = wait_reason::timer;

  template <class Clock, class Duration>
  explicit clock_sleep_operation(std::chrono::time_point<Clock, Duration> when) noexcept
      : deadline(lowlevel::deadline_at(when)),
        now_([]() noexcept { return exact_time(Clock::now().time_since_epoch()); }),
        when_(when.time_since_epoch()),
        span_(lowlevel::clamp_span(when_ - now_())) {}
  /// Leaves `other` with its time, as a `sleep_operation` does.
  clock_sleep_operation(clock_sleep_operation&& other) noexcept
      : deadline(other.deadline), now_(other.now_), when_(other.when_), span_(other.span_) {}

  bool try_complete() noexcept { return due_ = read_clock(); }
  bool begin_wait(lowlevel::ticket wait) noexcept;
  bool end_wait() noexcept;
  static void take() noexcept {}
  void restart();

  detail::rough_duration span() const noexcept { return span_; }
  /// Its time on the steady clock, by a new reading of its own. Threads: any, also while it waits.
  steady_clock::time_point estimate() const noexcept;

  /// Its time on the steady clock, by the latest reading of its own.
  steady_clock::time_point deadline;

 private:
  /// Updates `deadline`. True if the time has come.
  bool read_clock() noexcept;

  exact_time (*now_)() noexcept;
  exact_time when_;
  steady_clock::duration least_wait_{};
  std::optional<sleep_operation> timer_;
  lowlevel::waiter change_;
  detail::rough_duration span_;
  bool due_ = false;
};

/// Waits for at least `duration`; one of zero or less does not wait. Cancelled: ends at once.
template <class Rep, class Period>
sleep_operation sleep(std::chrono::duration<Rep, Period> duration) noexcept {
  const steady_clock::time_point now = steady_clock::now();
  return {lowlevel::later(now, lowlevel::clamp_span(duration)), now};
}

/// Waits until `when`, on any clock, and never ends before that clock says so. The system clock, and any that is
/// derived from it, is followed when it is set in either direction. Cancelled: ends at once.
template <class Clock, class Duration>
auto sleep_until(std::chrono::time_point<Clock, Duration> when) noexcept {
  if constexpr (std::is_same_v<Clock, steady_clock::time_point::clock>) {
    return sleep_operation(lowlevel::deadline_at(when), steady_clock::now());
  } else {
    return clock_sleep_operation(when);
  }
}

/// Ticks once a period, counted from its creation, without drift. Ticks that nobody waited for collapse into one.
/// Threads: one task at a time.
class ticker {
 public:
  class [[nodiscard]] tick_operation : public lowlevel::driver<tick_operation, false> {
   public:
    static constexpr wait_reason reason = wait_reason::timer;
    explicit tick_operation(ticker& owner) noexcept : owner_(&owner), timer_(owner.next_, steady_clock::now()) {}

    bool try_complete() noexcept { return timer_.try_complete(); }
    bool begin_wait(lowlevel::ticket wait) noexcept { return timer_.begin_wait(wait); }
    bool end_wait() noexcept { return timer_.end_wait(); }
    void take() const noexcept { owner_->advance(); }

   private:
    ticker* owner_;
    sleep_operation timer_;
  };

  /// Throws `std::system_error(invalid_argument)` unless `period` is positive.
  template <class Rep, class Period>
  explicit ticker(std::chrono::duration<Rep, Period> period)
      : period_(lowlevel::clamp_span(period)), next_(lowlevel::deadline_after(period_)) {
    if (period_.count() == 0)
      detail::throw_error(std::make_error_code(std::errc::invalid_argument), "a ticker's period must be positive");
  }

  /// Drops a tick that is due, and counts from now. A `tick` that was created earlier keeps its time.
  void reset() noexcept { next_ = lowlevel::deadline_after(period_); }
  /// The same with another period. Throws as the constructor does, and then changes nothing.
  template <class Rep, class Period>
  void reset(std::chrono::duration<Rep, Period> period) {
    *this = ticker(period);
  }

  /// Waits for the next tick. Cancelled: the tick is not used up.
  tick_operation tick() noexcept PLAIT_LIFETIMEBOUND { return tick_operation(*this); }

 private:
  void advance() noexcept;

  steady_clock::duration period_;
  steady_clock::time_point next_;
};

}  // namespace plait
