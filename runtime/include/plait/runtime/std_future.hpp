// Not part of <plait/runtime.hpp>, because <future> is slow to compile.
#pragma once

#include <plait/runtime/runtime.hpp>

#include <future>

// After the other includes, which would remove its macros.
#include <plait/runtime/detail/overloads_begin.hpp>

namespace plait {
namespace detail {

/// The exception being handled, as a joiner would get it.
inline std::exception_ptr failure_for_future() noexcept {
  try {
    try {
      throw;
    } catch (const cancelled&) {
      throw_error(std::make_error_code(std::errc::operation_canceled), "future");
    }
  } catch (...) {
    return std::current_exception();
  }
}

template <class T, class F, class... Args>
void fulfil_by_call(std::promise<T> promised, F f, Args... args) {
  try {
    if constexpr (std::is_void_v<T>) {
      std::invoke(std::move(f), std::move(args)...);
      promised.set_value();
    } else {
      promised.set_value(std::invoke(std::move(f), std::move(args)...));
    }
  } catch (...) {
    promised.set_exception(failure_for_future());
  }
}

template <class T, class F, class... Args>
task<> fulfil_by_await(std::promise<T> promised, F f, Args... args) {
  try {
    if constexpr (std::is_void_v<T>) {
      co_await detail::as_operand(std::invoke(std::move(f), std::move(args)...));
      promised.set_value();
    } else {
      promised.set_value(co_await detail::as_operand(std::invoke(std::move(f), std::move(args)...)));
    }
  } catch (...) {
    promised.set_exception(failure_for_future());
  }
}

template <class W, class... Args>
auto start_future(spawn_site site, runtime& target, W&& what, Args&&... args) {
  if constexpr (awaitable<W>) {
    static_assert(sizeof...(Args) == 0, "a task has its arguments already");
    return start_future(site, target, [body = as_task(std::forward<W>(what))]() mutable { return std::move(body); });
  } else {
    using callable = std::decay_t<W>;
    using value = call_result<callable, std::decay_t<Args>...>;
    std::promise<value> promised;
    std::future<value> result = promised.get_future();
    if constexpr (awaitable<std::invoke_result_t<callable, std::decay_t<Args>...>>) {
      // The frame is created here, where the caller learns if there is no memory for it.
      spawn_on(scheduler_of(target), site,
               fulfil_by_await<value, callable, std::decay_t<Args>...>(std::move(promised), std::forward<W>(what),
                                                                       std::forward<Args>(args)...));
    } else {
      spawn_on(scheduler_of(target), site, &fulfil_by_call<value, callable, std::decay_t<Args>...>, std::move(promised),
               std::forward<W>(what), std::forward<Args>(args)...);
    }
    return result;
  }
}

}  // namespace detail

/// `spawn_future(rt, task)`, or `spawn_future(rt, callable, args...)` with up to 7 arguments: `rt.spawn`, for code that
/// wants a `std::future`. If the task ends by cancellation, the future holds `std::system_error(operation_canceled)`.
PLAIT_WITH_ARGUMENTS(spawn_future, detail::start_future)

}  // namespace plait

#include <plait/runtime/detail/overloads_end.hpp>
