#pragma once

#include <plait/runtime/clock.hpp>
#include <plait/runtime/lowlevel/operation.hpp>

namespace plait {
namespace detail {

struct timer_waiter : lowlevel::waiter {
  steady_clock::time_point deadline;
  std::uint16_t processor = 0;   // whose wheel lists it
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
  sleep_operation(sleep_operation&& other) noexcept : due_(other.due_), fresh_(std::exchange(other.fresh_, false)) {
    deadline = other.deadline;
    duration_bits = other.duration_bits;
  }

  bool attempt() noexcept;
  bool enlist() noexcept;
  void delist() noexcept;
  static void take() noexcept {}
  static void restart() noexcept {}

 private:
  bool due_ = false;
  bool fresh_ = true;  // the first attempt goes by the time that the maker read
};

/// Waits for at least `span`; a span of zero or less does not wait. Cancelled: ends at once.
template <class Rep, class Period>
sleep_operation sleep(std::chrono::duration<Rep, Period> span) noexcept {
  const steady_clock::time_point now = steady_clock::now();
  return {lowlevel::later(now, lowlevel::clamp_span(span)), now};
}

/// Waits until `when`, on any clock. Cancelled: ends at once.
template <class Clock, class Duration>
sleep_operation sleep_until(std::chrono::time_point<Clock, Duration> when) noexcept {
  return {lowlevel::deadline_at(when), steady_clock::now()};
}

/// Ticks once a period, counted from its making, without drift. Ticks that nobody waited for collapse into one.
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

  /// Waits for the next tick. Cancelled: the tick is not used up.
  tick_operation tick() noexcept { return tick_operation(*this); }

 private:
  void advance() noexcept;

  steady_clock::duration period_;
  steady_clock::time_point next_;
};

}  // namespace plait
