// The bases of the awaiters that a task awaits directly, as opposed to those of other libraries.
#pragma once

#include <plait/runtime/detail/context.hpp>
#include <plait/runtime/lowlevel/throw.hpp>

#include <concepts>
#include <utility>

namespace plait {
namespace detail {
class promise_base;
}

namespace lowlevel {

/// The base of every awaiter that keeps the scheduler's rules, which a task therefore awaits as it is.
struct native_awaiter {};

/// The parameter of a native awaiter's `await_suspend`. Only the handle of one of plait's coroutines converts to it,
/// since any other would be resumed outside a task.
class task_coroutine : public std::coroutine_handle<> {
 public:
  template <class Promise>
  task_coroutine(std::coroutine_handle<Promise> awaiting) noexcept  // NOLINT(*-explicit-*)
      : coroutine_handle(awaiting) {
    static_assert(std::is_base_of_v<detail::promise_base, Promise>,
                  "only a plait::task or plait::generator can await this. From another library's coroutine, spawn a "
                  "plait::task that awaits it and then resumes yours; from plain code, use get() or block_on()");
  }
};

/// Records whether the awaiter that derives from it has been used: see `single_use`.
class use_flag {
 public:
  use_flag() noexcept = default;
  use_flag(use_flag&& other) noexcept : used_(std::exchange(other.used_, true)) {}
  use_flag& operator=(use_flag&&) = delete;
  ~use_flag() = default;

 private:
  template <class A>
  friend void require_unused(A& awaiter);
  template <class A>
  friend void begin_use(A& awaiter);

  bool used_ = false;
};

/// The base of an awaiter that keeps the state of one use. Awaiting it uses it up, and so does moving from it. A second
/// use throws `std::logic_error`, unless the derived class has `void restart()`, which then makes it as new.
struct single_use : native_awaiter, use_flag {};

/// Readies an awaiter that may have been used before. Throws `std::logic_error` if it cannot be used again.
template <class A>
[[gnu::always_inline]] inline void require_unused([[maybe_unused]] A& awaiter) {
  constexpr bool restarts = requires { awaiter.restart(); };
  if constexpr (std::derived_from<A, use_flag>) {
    if (!awaiter.use_flag::used_) [[likely]]
      return;
    if (!restarts)
      throw_misuse("this operation has already been awaited or given away: call the function that creates it again");
    awaiter.use_flag::used_ = false;
  }
  if constexpr (requires { awaiter.reset_wait(); }) awaiter.reset_wait();
  if constexpr (restarts) awaiter.restart();
}

/// `require_unused`, and then marks it as used. A task calls this for whatever it awaits.
template <class A>
[[gnu::always_inline]] inline void begin_use([[maybe_unused]] A& awaiter) {
  lowlevel::require_unused(awaiter);
  if constexpr (std::derived_from<A, use_flag>) awaiter.use_flag::used_ = true;
}

}  // namespace lowlevel
}  // namespace plait
