#pragma once

#include <plait/runtime/lowlevel/operation.hpp>
#include <plait/runtime/lowlevel/work.hpp>

namespace plait {
namespace lowlevel {

/// Calls `f`, and returns its value, or the code of the `std::system_error` that it throws.
template <class T, class F>
result<T> catch_system_error(F&& f) {
  try {
    if constexpr (std::is_void_v<T>) {
      std::forward<F>(f)();
      return {};
    } else {
      return result<T>(std::in_place, std::forward<F>(f)());
    }
  } catch (const std::system_error& error) {
    return error.code();
  }
}

}  // namespace lowlevel

namespace detail {

/// Still an operation, so it can be a case of a select.
template <class Op>
class [[nodiscard]] result_operation : public Op {
  using value = std::remove_cvref_t<decltype(std::declval<Op&>().take())>;

 public:
  explicit result_operation(Op&& op) : Op(std::move(op)) {}

  result<value> take() {
    if (const std::error_code code = lowlevel::error_of<Op>(*this)) return code;
    return lowlevel::catch_system_error<value>([&]() -> decltype(auto) { return Op::take(); });
  }
  static std::error_code error() noexcept { return {}; }

  result<value> await_resume() { return lowlevel::take_result(*this); }
};

template <class A>
class [[nodiscard]] result_awaiter : public A {
 public:
  explicit result_awaiter(A&& awaiter) : A(std::move(awaiter)) {}

  auto await_resume() {
    if constexpr (requires(A& awaiter) { awaiter.await_result(); }) {
      try {
        return A::await_result();
      } catch (const std::system_error& error) {
        return decltype(A::await_result())(error.code());
      }
    } else {
      using value = std::remove_cvref_t<decltype(A::await_resume())>;
      if constexpr (requires(A& awaiter) { awaiter.catch_code(); }) {
        if (const std::error_code code = A::catch_code()) return result<value>(code);
      }
      return lowlevel::catch_system_error<value>([this]() -> decltype(auto) { return A::await_resume(); });
    }
  }
  void await_result() = delete;
  void catch_code() = delete;
};

}  // namespace detail

/// Awaits `what`, and returns a `std::system_error` as a `result` that holds its code. Other exceptions, and
/// cancellation, pass through. Around one of plait's own operations nothing is thrown underneath, and a task's error
/// is not thrown again.
template <lowlevel::work W>
auto as_result(W&& what) {
  if constexpr (lowlevel::operation_like<W>) {
    return detail::result_operation<lowlevel::operation_of<W>>(lowlevel::as_operation(std::forward<W>(what)));
  } else if constexpr (detail::native<W>) {
    lowlevel::require_unused(what);
    // NOLINTNEXTLINE(bugprone-move-forwarding-reference): it is used up, named or not
    return detail::result_awaiter<std::remove_cvref_t<W>>(std::move(what));
  } else {
    return as_result(lowlevel::as_task(std::forward<W>(what)).operator co_await());
  }
}

}  // namespace plait
