#pragma once

#include <plait/runtime/lowlevel/children.hpp>
#include <plait/runtime/lowlevel/failure.hpp>
#include <plait/runtime/lowlevel/fallible.hpp>

namespace plait {
namespace detail {

/// Reads "timeout of 50 ms set at FILE:LINE".
std::system_error timeout_error(rough_duration span, spawn_site site);

/// An operation and a timer on one wait: no child task, no frame, and no timer at all if the operation is ready.
template <class Op, class Timer>
class [[nodiscard]] timed_operation
    : public lowlevel::driver<timed_operation<Op, Timer>, Op::retries || Timer::retries> {
 public:
  static constexpr wait_reason reason = Op::reason;
  static constexpr int cost = Op::cost;

  timed_operation(Op&& op, Timer&& timer, spawn_site site)
      : op_(std::move(op)), timer_(std::move(timer)), site_(site) {}

  bool try_complete() {
    happened_ = op_.try_complete();
    if (happened_ || !timer_.try_complete()) return happened_;
    report_timeout();
    return true;
  }
  bool defer()
    requires requires(Op& op) { op.defer(); }
  {
    return op_.defer();
  }
  bool begin_wait(lowlevel::ticket wait) { return op_.begin_wait(wait) && timer_.begin_wait(wait); }
  bool end_wait() {
    const bool expired = timer_.end_wait();
    happened_ = op_.end_wait();
    if (expired && !happened_) report_timeout();
    if (expired) forfeit();
    return happened_ || expired;
  }

  void forfeit() noexcept { lowlevel::forfeit(op_); }
  void report_abandoned() noexcept { lowlevel::report_abandoned(op_); }

  decltype(auto) take() {
    if (!happened_) throw timeout_error(timer_.span(), site_);
    return op_.take();
  }
  std::error_code error() const noexcept {
    return happened_ ? lowlevel::error_of(op_) : std::make_error_code(std::errc::timed_out);
  }

  bool consumed() const noexcept { return happened_ && lowlevel::consumed(op_); }

  auto own() { return lowlevel::own(op_); }

 private:
  void report_timeout() noexcept {
    report_abandoned();
    lowlevel::report_timeout(timer_.deadline);
  }

  bool happened_ = false;  // first, where it fits in the base's padding
  Op op_;
  Timer timer_;
  spawn_site site_;
};

template <class T, class Timer>
lowlevel::fallible<T> run_timed(task<T> body, Timer timer, spawn_site site) {
  lowlevel::children children;
  slot<T> result;
  children.start_body(std::move(body), result, site);
  co_await children.settle(&timer);
  if (children.has_error() || children.interrupted()) {
    if (children.has_error() || !children.timed_out() || children.parent().is_cancelled())
      co_await fail_with(children.take_failure());
    lowlevel::report_timeout(timer.deadline);
    co_return timeout_error(timer.span(), site);
  }
  if constexpr (std::is_void_v<T>) {
    co_return {};
  } else {
    co_return typename lowlevel::fallible<T>::outcome(std::in_place_index<0>, result.take());
  }
}

template <class Timer, class W>
auto timed(Timer timer, W&& what, spawn_site site) {
  if constexpr (lowlevel::operation_like<W>) {
    return timed_operation<lowlevel::operation_of<W>, Timer>(lowlevel::as_operation(std::forward<W>(what)),
                                                             std::move(timer), site);
  } else {
    return run_timed(as_task(std::forward<W>(what)), std::move(timer), site);
  }
}

}  // namespace detail

/// Awaits `what`. If `duration`, counted from this call, passes first, cancels it, waits for it to unwind, and throws
/// `std::system_error(timed_out)`, which names `duration` and this call's line. Work that completes all the same
/// returns its result, so nothing is lost. A join handle that is an rvalue has its task cancelled and joined; a named
/// one is only waited for.
template <class Rep, class Period, lowlevel::work W>
auto timeout(std::chrono::duration<Rep, Period> duration, W&& what, spawn_site site = PLAIT_HERE) {
  return detail::timed(sleep(duration), std::forward<W>(what), site);
}

/// The same with a deadline, on any clock, as for `sleep_until`.
template <class Clock, class Duration, lowlevel::work W>
auto timeout_at(std::chrono::time_point<Clock, Duration> when, W&& what, spawn_site site = PLAIT_HERE) {
  return detail::timed(sleep_until(when), std::forward<W>(what), site);
}

}  // namespace plait
