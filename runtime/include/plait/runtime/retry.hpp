#pragma once

#include <plait/runtime/lowlevel/work.hpp>
#include <plait/runtime/quantity.hpp>
#include <plait/runtime/sleep.hpp>

#include <functional>

namespace plait {

struct retry_options {
  /// The most calls, counting the first.
  quantity attempts = 3;
  /// The first pause lasts from half of this to all of it, at random.
  std::chrono::duration<double> delay = std::chrono::milliseconds(100);
  /// Each later one is this many times as long, up to `max_delay`.
  double multiplier = 2;
  std::chrono::duration<double> max_delay = std::chrono::seconds(10);
  /// Whether a failure is worth another attempt. By default any `std::exception` is, except a `std::logic_error`.
  std::function<bool(const std::exception&)> when{};
};

namespace detail {

class retry_schedule {
 public:
  /// Throws `std::system_error(invalid_argument)` for a bad option.
  explicit retry_schedule(retry_options settings);

  /// When to make the next attempt after this failure; empty if there is to be none.
  std::optional<steady_clock::time_point> after(const std::exception_ptr& failure);

 private:
  retry_options settings_;
  std::int64_t failures_ = 0;
};

template <class T>
inline constexpr bool is_result = false;
template <class T>
inline constexpr bool is_result<result<T>> = true;

template <class T, class F>
task<T> run_retries(retry_schedule schedule, F attempt) {
  for (;;) {
    std::optional<steady_clock::time_point> next;
    slot<T> outcome;
    std::exception_ptr error = co_await settle(call_in_task<F&>(attempt), outcome);
    if (error) {
      next = schedule.after(error);
      if (!next) co_await fail_with(std::move(error));
    } else if constexpr (is_result<T>) {
      T returned = outcome.take();
      if (!returned) next = schedule.after(std::make_exception_ptr(std::system_error(returned.error())));
      if (!next) co_return returned;
    } else {
      co_return outcome.take();
    }
    co_await sleep_until(*next);  // NOLINT(bugprone-unchecked-optional-access): `fail_with` does not return
  }
}

}  // namespace detail

/// Calls `attempt`, which it keeps, and awaits what that returns, until it succeeds. It gives up, and throws the last
/// failure, when the attempts are used up, `when` refuses, or the pause would outlast `this_task::deadline()`. A
/// `result` that holds an error is a failure too, and the last is returned. Earlier failures are logged at the debug
/// level. Throws `std::system_error(invalid_argument)` for a bad option. Cancelled: so is the attempt or the pause, and
/// no other follows.
template <class F>
auto retry(retry_options settings, F attempt) {
  static_assert(std::invocable<F&>, "a task runs once: pass a callable that creates one, as in [&] { return ask(); }");
  return detail::run_retries<detail::call_result<F&>>(detail::retry_schedule(std::move(settings)), std::move(attempt));
}

}  // namespace plait
