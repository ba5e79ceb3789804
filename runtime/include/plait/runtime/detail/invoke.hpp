// Calls a coroutine with stored arguments. Passing "text" for a `const std::string&` creates a temporary, which under
// `std::invoke` would be gone before the coroutine started; so such a call is made and awaited in one expression.
#pragma once

#include <plait/runtime/lowlevel/work.hpp>

#include <functional>

namespace plait::detail {

template <class Signature, class... Args>
inline constexpr bool binds_directly = false;

template <class R, class... Parameters, class... Args>
  requires(sizeof...(Parameters) == sizeof...(Args))
inline constexpr bool binds_directly<std::function<R(Parameters...)>, Args...> =
    ((!std::is_reference_v<Parameters> ||
      std::same_as<std::remove_cvref_t<Parameters>, std::remove_cvref_t<std::unwrap_reference_t<Args>>>) &&
     ...);

/// Whether the signature shows that calling an `F` creates no temporary.
template <class F, class... Args>
concept needs_no_temporary =
    sizeof...(Args) == 0 || binds_directly<decltype(std::function{std::declval<F>()}), Args...>;

template <class F, class... Args>
task<call_result<F, Args...>> call_and_await(F& f, Args&... args) {
  co_return co_await detail::as_operand(std::move(f)(std::move(args)...));
}

template <class Member, class Class, class Object, class... Args>
task<call_result<Member Class::*, Object, Args...>> call_member_and_await(Member Class::* member, Object& object,
                                                                          Args&... args) {
  if constexpr (std::derived_from<Object, Class>) {
    co_return co_await detail::as_operand((std::move(object).*member)(std::move(args)...));
  } else if constexpr (requires { *object; }) {
    co_return co_await detail::as_operand(((*object).*member)(std::move(args)...));
  } else {
    co_return co_await detail::as_operand((object.get().*member)(std::move(args)...));
  }
}

/// `f` and `args` are used up, and must outlive the task.
template <class F, class... Args>
auto invoke_as_task(F& f, Args&... args) {
  // lowlevel::own is not called: an operation may borrow from `f` and `args`, and leaves them alone if it fails.
  if constexpr (needs_no_temporary<F, Args...> && !native<std::invoke_result_t<F, Args...>>) {
    return as_task(std::invoke(std::move(f), std::move(args)...));
  } else if constexpr (std::is_member_function_pointer_v<F>) {
    return call_member_and_await(f, args...);
  } else {
    return call_and_await(f, args...);
  }
}

}  // namespace plait::detail
