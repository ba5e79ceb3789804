// Other libraries' awaitables. One may resume whatever awaits it on any thread, and at any depth of the stack, so it
// never gets a task's coroutine. It gets an *adapter* coroutine, which takes the result and wakes the task.
#pragma once

#include <plait/runtime/lowlevel/doorbell.hpp>
#include <plait/runtime/lowlevel/frame_allocated.hpp>
#include <plait/runtime/lowlevel/slot.hpp>

#include <exception>

namespace plait::detail {

/// A coroutine that starts at once, and that nobody waits for.
struct adapter {
  struct promise_type : lowlevel::frame_allocated {
    adapter get_return_object() const noexcept { return {}; }
    std::suspend_never initial_suspend() const noexcept { return {}; }
    std::suspend_never final_suspend() const noexcept { return {}; }
    void return_void() const noexcept {}
    void unhandled_exception() const noexcept { std::terminate(); }
  };
};

template <class A>
concept adaptable_awaiter = requires(A& awaiter, std::coroutine_handle<adapter::promise_type> coroutine) {
  awaiter.await_ready();
  awaiter.await_suspend(coroutine);
  awaiter.await_resume();
};

template <class A>
concept has_member_co_await = requires(A&& operand) { std::forward<A>(operand).operator co_await(); };
template <class A>
concept has_free_co_await = requires(A&& operand) { operator co_await(std::forward<A>(operand)); };

// The awaiter that the language would take from an operand. Only for `decltype`.
template <has_member_co_await A>
auto language_awaiter(A&& operand) -> decltype(std::forward<A>(operand).operator co_await());
template <has_free_co_await A>
  requires(!has_member_co_await<A>)
auto language_awaiter(A&& operand) -> decltype(operator co_await(std::forward<A>(operand)));
template <class A>
  requires(!has_member_co_await<A> && !has_free_co_await<A>)
A&& language_awaiter(A&& operand);

/// True for senders once <plait/execution.hpp> is included, which also specialises `foreign_awaiter` for them.
template <class A>
inline constexpr bool has_own_adapter = false;

template <class A>
concept foreign_awaitable =
    has_own_adapter<std::remove_cvref_t<A>> || adaptable_awaiter<decltype(detail::language_awaiter(std::declval<A>()))>;

/// Borrows the operand, which need not be movable.
template <class A>
class [[nodiscard]] foreign_awaiter : public lowlevel::native_awaiter {
  static_assert(!std::same_as<std::remove_cvref_t<A>, std::suspend_always>,
                "nothing would resume this task: write co_await plait::yield()");

  using given = decltype(std::declval<decltype(detail::language_awaiter(std::declval<A>()))&>().await_resume());
  // An rvalue reference may point into the operand's awaiter, which goes with the adapter.
  using value = std::conditional_t<std::is_lvalue_reference_v<given>, given, std::remove_cvref_t<given>>;

 public:
  explicit foreign_awaiter(A&& operand) noexcept  // NOLINT(*-rvalue-reference-param-not-moved)
      : operand_(std::addressof(operand)) {}

  bool await_ready() const noexcept { return false; }

  bool await_suspend(lowlevel::task_coroutine coroutine) {
    if (this_thread().task->is_cancelled()) throw_cancelled();
    start(*this);
    return done_.wait(false).await_suspend(coroutine);
  }

  value await_resume() {
    done_.wait(false).await_resume();
    if (error_) std::rethrow_exception(std::move(error_));
    return result_.take();
  }

 private:
  static adapter start(foreign_awaiter& self) {
    try {
      if constexpr (std::is_void_v<value>) {
        co_await static_cast<A&&>(*self.operand_);
      } else {
        self.result_.put(co_await static_cast<A&&>(*self.operand_));
      }
    } catch (...) {
      self.error_ = std::current_exception();
    }
    self.done_.ring();
  }

  std::remove_reference_t<A>* operand_;
  lowlevel::doorbell done_;
  [[no_unique_address]] slot<value> result_;
  std::exception_ptr error_;
};

}  // namespace plait::detail
