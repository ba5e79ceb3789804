// Passing failures on without throwing them. An exception costs most of a microsecond for each coroutine that it
// leaves, so those that the library puts between its users' coroutines take it and hand it on as a value.
#pragma once

#include <plait/runtime/task.hpp>

namespace plait {
namespace detail {
/// Destroys the suspended coroutine `self`, and resumes `from`, its caller, with `error`.
void fail_coroutine(std::coroutine_handle<> self, call* from, std::exception_ptr error) noexcept;
}  // namespace detail

namespace lowlevel {

/// Awaits a task, which fills `result`, and returns its exception or else null.
template <class T>
class [[nodiscard]] settle : public native_awaiter, detail::call {
 public:
  settle(task<T>&& body, slot<T>& result) noexcept : body_(std::move(body)), result_(&result) {}

  bool await_ready() const noexcept { return false; }
  [[nodiscard]] bool await_suspend(task_coroutine from) {
    caller = from;
    return !detail::call_in_place(detail::this_thread(), body_.release(*result_, this), from);
  }
  std::exception_ptr await_resume() noexcept {
    if (error) [[unlikely]]
      detail::set_unwinding(false);
    return std::move(error);
  }

 private:
  task<T> body_;
  slot<T>* result_;
};

/// Ends the awaiting coroutine as if it had thrown `error`, except that none of its handlers runs. It does nothing if
/// that is null.
class [[nodiscard]] fail_with : public native_awaiter {
 public:
  // NOLINTNEXTLINE(bugprone-throw-keyword-missing)
  explicit fail_with(std::exception_ptr error) noexcept : error_(std::move(error)) {}

  bool await_ready() const noexcept { return !error_; }
  template <class Promise>
  void await_suspend(std::coroutine_handle<Promise> self) noexcept {
    detail::set_unwinding(true);
    detail::fail_coroutine(self, self.promise().awaited_by(), std::move(error_));
  }
  void await_resume() const noexcept {}

 private:
  std::exception_ptr error_;
};

}  // namespace lowlevel

namespace detail {
using lowlevel::fail_with;
using lowlevel::settle;
}  // namespace detail

}  // namespace plait
