// Turns whatever users hand over as work (a task, an operation, a join handle, or a callable that returns one of those
// or a plain value) into a task.
#pragma once

#include <plait/runtime/detail/settle.hpp>

#include <type_traits>

namespace plait::detail {

template <class T>
inline constexpr bool is_task = false;
template <class T>
inline constexpr bool is_task<task<T>> = true;

template <class T>
struct unwrapped {
  using type = std::remove_cvref_t<T>;
};
template <awaitable T>
struct unwrapped<T> {
  using type = await_result<T>;
};

/// What calling an `F` with `Args` comes to, once any task that it returns has been awaited.
template <class F, class... Args>
using call_result = typename unwrapped<std::invoke_result_t<F, Args...>>::type;

template <class W>
concept work = awaitable<W> || std::invocable<std::decay_t<W>&>;

/// The coroutine keeps `f` for as long as the task that `f` returns, which may refer to its captures.
template <class F, class... Args>
task<call_result<F&, Args...>> call_in_task(F f, Args... args) {
  if constexpr (is_task<std::invoke_result_t<F&, Args...>>) {
    slot<call_result<F&, Args...>> result;
    std::exception_ptr error = co_await settle(f(std::forward<Args>(args)...), result);
    if (error) co_await fail_with(std::move(error));
    co_return result.take();
  } else if constexpr (awaitable<std::invoke_result_t<F&, Args...>>) {
    co_return co_await f(std::forward<Args>(args)...);
  } else {
    co_return f(std::forward<Args>(args)...);
  }
}

template <class W>
auto as_task(W&& what) {
  static_assert(work<W>, "expected a plait::task, an operation, a join handle, or a callable with no parameters");
  if constexpr (is_task<std::remove_reference_t<W>>) {
    static_assert(!std::is_reference_v<W>, "a task runs once: pass std::move(task)");
    what.require_valid();
    return std::forward<W>(what);
  } else if constexpr (native<W>) {
    return own_in_task(what);
  } else if constexpr (awaitable<W>) {
    return await_in_task<await_result<W>, W>(std::forward<W>(what));  // borrows an lvalue, such as a join handle
  } else {
    return call_in_task<std::decay_t<W>>(std::forward<W>(what));
  }
}

template <class W>
using work_result = typename decltype(as_task(std::declval<W>()))::value_type;

}  // namespace plait::detail
