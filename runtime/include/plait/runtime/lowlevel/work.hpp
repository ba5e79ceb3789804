// *Work* is whatever users may hand over to be run: a task, an operation, a join handle, or a callable that returns one
// of those or a plain value. `as_task` turns any of them into a task.
#pragma once

#include <plait/runtime/lowlevel/settle.hpp>

#include <type_traits>

namespace plait {
namespace detail {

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

/// An rvalue `join_handle`. Whoever is given one as work must see that its task ends: see `join_handle::into_task`.
template <class W>
concept owned_handle = !std::is_reference_v<W> && requires(W&& handle) { std::move(handle).into_task(); };

/// What to await for the result of a user's callable.
template <class A>
decltype(auto) as_operand(A&& returned) {
  if constexpr (owned_handle<A>) {
    return std::forward<A>(returned).into_task();
  } else {
    return std::forward<A>(returned);
  }
}

#ifndef __clang__
// GCC 13 warns of the frame's fields if `F` refers to a lambda in an unnamed namespace.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsubobject-linkage"
#endif
/// The coroutine keeps `f` for as long as the task that `f` returns, which may refer to its captures.
template <class F, class... Args>
task<call_result<F&, Args...>> call_in_task(F f, Args... args) {
  if constexpr (is_task<std::invoke_result_t<F&, Args...>>) {
    slot<call_result<F&, Args...>> result;
    std::exception_ptr error = co_await settle(f(std::forward<Args>(args)...), result);
    if (error) co_await fail_with(std::move(error));
    co_return result.take();
  } else if constexpr (awaitable<std::invoke_result_t<F&, Args...>>) {
    co_return co_await detail::as_operand(f(std::forward<Args>(args)...));
  } else {
    co_return f(std::forward<Args>(args)...);
  }
}
#ifndef __clang__
#pragma GCC diagnostic pop
#endif

}  // namespace detail

namespace lowlevel {

template <class W>
concept work = awaitable<W> || std::invocable<std::decay_t<W>&>;

/// Returns a task that does `what`. It owns a callable and any rvalue, and borrows a named join handle or future.
template <class W>
auto as_task(W&& what) {
  static_assert(work<W>, "expected a plait::task, an operation, a join handle, or a callable with no parameters");
  if constexpr (detail::is_task<std::remove_reference_t<W>>) {
    static_assert(!std::is_reference_v<W>, "a task runs once: pass std::move(task)");
    what.require_valid();
    return std::forward<W>(what);
  } else if constexpr (detail::native<W>) {
    return detail::own_in_task(what);
  } else if constexpr (detail::owned_handle<W>) {
    return std::forward<W>(what).into_task();
  } else if constexpr (awaitable<W>) {
    return detail::await_in_task<await_result<W>, W>(std::forward<W>(what));
  } else {
    return detail::call_in_task<std::decay_t<W>>(std::forward<W>(what));
  }
}

/// The result of doing a `W`.
template <class W>
using work_result = typename decltype(lowlevel::as_task(std::declval<W>()))::value_type;

}  // namespace lowlevel

namespace detail {
using lowlevel::as_task;
using lowlevel::work;
using lowlevel::work_result;
}  // namespace detail

}  // namespace plait
