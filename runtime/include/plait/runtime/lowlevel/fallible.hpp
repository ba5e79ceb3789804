#pragma once

#include <plait/runtime/task.hpp>

#include <variant>

namespace plait::lowlevel {

/// A coroutine that fails by `co_return std::system_error(...)`. Awaiting it throws that error, and `as_result` returns
/// its code with nothing thrown. A `fallible<void>` succeeds by `co_return {}`.
template <class T = void>
class [[nodiscard]] fallible : public native_awaiter {
 public:
  using outcome = std::variant<lowlevel::value_of<T>, std::system_error>;
  struct promise_type : detail::promise<outcome> {
    promise_type() noexcept {}  // NOLINT(*-use-equals-default): as in its base
    // Of the coroutine's own type: Clang 22 destroys a second time what it has to convert later.
    fallible get_return_object() noexcept { return detail::promise<outcome>::get_return_object(); }
  };

  fallible(task<outcome> body) noexcept : body_(std::move(body)) {}  // NOLINT(*-explicit-*)

  bool await_ready() const noexcept { return false; }
  [[nodiscard]] bool await_suspend(task_coroutine from) { return body_.await_suspend(from); }

  T await_resume() {
    outcome ended = await_outcome();
    if (ended.index() == 1) throw std::move(*std::get_if<1>(&ended));
    if constexpr (!std::is_void_v<T>) return std::move(*std::get_if<0>(&ended));
  }

  /// What `as_result` calls in place of `await_resume`. Any native awaiter may have it.
  result<T> await_result() {
    if (const std::error_code code = body_.catch_code()) return code;
    outcome ended = await_outcome();
    if (ended.index() == 1) return std::get_if<1>(&ended)->code();
    return result<T>(std::in_place, std::move(*std::get_if<0>(&ended)));
  }

  /// For one fallible that calls another: `co_await inner().unthrown()` returns the value or the whole error.
  typename task<outcome>::awaiter unthrown() && noexcept { return std::move(body_); }

 private:
  outcome await_outcome() { return body_.await_resume(); }

  typename task<outcome>::awaiter body_;
};

}  // namespace plait::lowlevel
