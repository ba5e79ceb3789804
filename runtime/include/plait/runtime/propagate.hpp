#pragma once

#include <plait/runtime/lowlevel/operation.hpp>
#include <plait/runtime/lowlevel/work.hpp>

namespace plait {
namespace detail {

template <class T>
class [[nodiscard]] propagating_awaiter : public lowlevel::native_awaiter, awaiting_step, call {
 public:
  explicit propagating_awaiter(task<T>&& body) noexcept : awaiting_step{}, body_(std::move(body)) {}

  bool await_ready() const noexcept { return false; }
  template <class Promise>
  bool await_suspend(std::coroutine_handle<Promise> self) {
    coroutine_ = lowlevel::task_coroutine(self);
    outer_ = self.promise().awaited_by();
    run = [](step& returned) noexcept {
      auto& awaiter = static_cast<propagating_awaiter&>(returned);
      if (!awaiter.end_if_failed()) this_thread().next = awaiter.coroutine_;
    };
    caller = static_cast<step&>(*this);
    return !call_in_place(this_thread(), body_.release(result_, this), caller) || end_if_failed();
  }
  T await_resume() { return result_.take(); }

 private:
  /// After true, the awaiting coroutine is gone, and this object with it.
  bool end_if_failed() noexcept {
    if (!error) [[likely]]
      return false;
    fail_coroutine(coroutine_, outer_, std::move(error));
    return true;
  }

  task<T> body_;
  call* outer_ = nullptr;
  [[no_unique_address]] slot<T> result_;
};

/// Ends by cancellation with nothing thrown.
template <class Op, class Kept>
task<await_result<Op>> await_unthrown(Op op, [[maybe_unused]] Kept kept) {
  const bool happened = co_await lowlevel::happening(op);
  if (!happened) {
    lowlevel::report_abandoned(op);
    co_await fail_with(std::make_exception_ptr(cancelled{}));
  }
  co_return op.await_resume();
}

struct [[nodiscard]] certain_failure : fail_with {
  using fail_with::fail_with;
  [[noreturn]] static void await_resume() noexcept { std::terminate(); }
};

}  // namespace detail

/// Awaits `what`, and returns its result. If it fails or is cancelled, the awaiting coroutine ends in the same way, but
/// nothing is thrown in it: its locals are destroyed, and none of its `catch` blocks runs. That takes nanoseconds, and
/// a throw takes most of a microsecond for each coroutine that it leaves.
template <lowlevel::work W>
auto propagate(W&& what) {
  if constexpr (lowlevel::operation_like<W>) {
    auto op = lowlevel::as_operation(std::forward<W>(what));
    auto kept = lowlevel::own(op);
    return detail::propagating_awaiter(detail::await_unthrown(std::move(op), std::move(kept)));
  } else {
    return detail::propagating_awaiter(lowlevel::as_task(std::forward<W>(what)));
  }
}

/// Ends the awaiting coroutine in the same way, with a copy of `error`.
template <std::derived_from<std::exception> Error>
detail::certain_failure propagate(Error error) {
  return detail::certain_failure(std::make_exception_ptr(std::move(error)));
}

/// The same if there is an error, and otherwise the coroutine goes on. A code becomes a `std::system_error`.
inline lowlevel::fail_with propagate(std::exception_ptr error) noexcept {
  return lowlevel::fail_with(std::move(error));
}
inline lowlevel::fail_with propagate(std::error_code error) {
  return lowlevel::fail_with(error ? std::make_exception_ptr(std::system_error(error)) : nullptr);
}

}  // namespace plait
