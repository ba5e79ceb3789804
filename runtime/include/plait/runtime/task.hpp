#pragma once

#include <plait/runtime/detail/context.hpp>
#include <plait/runtime/detail/foreign.hpp>
#include <plait/runtime/errors.hpp>
#include <plait/runtime/lowlevel/slot.hpp>

#include <bit>
#include <exception>
#include <memory>

namespace plait {

template <class T = void>
class task;

namespace detail {

/// The awaiting side of a call. It lives in the caller's frame, so the callee's can go as soon as it has finished.
struct call {
  resumption caller;
  std::exception_ptr error;
};

/// Makes `from->caller` the next to run, or ends the running task if `from` is null.
[[gnu::always_inline]] inline void return_to(const call* from) noexcept {
  thread_context& thread = this_thread();
  if (from != nullptr) [[likely]] {
    thread.next = from->caller;
  } else {
    thread.ended = true;
  }
}

/// Brackets the destruction of a failed coroutine's frame, for `lowlevel::is_unwinding`.
[[gnu::cold]] inline void set_unwinding(bool now) noexcept {
  std::uint8_t& bits = this_thread().task->traits;
  // The runners of its forks read its other traits meanwhile.
  std::atomic_ref(bits).store(static_cast<std::uint8_t>(now ? bits | traits::unwinding : bits & ~traits::unwinding),
                              std::memory_order_relaxed);
}

/// Makes the exception being handled that of `from`, or the end of the running task if that is null.
[[gnu::cold, gnu::noinline]] inline void fail_call(call* from) noexcept {
  if (from == nullptr) return fail_running_task();
  from->error = std::current_exception();
  set_unwinding(true);
}

/// Calls a task, which is a `Callee`: its own, or a reference.
template <class T, class Callee>
class call_awaiter : public lowlevel::native_awaiter, call {
 public:
  explicit call_awaiter(Callee&& callee) noexcept : callee_(std::forward<Callee>(callee)) {}

  bool await_ready() const noexcept { return false; }
  [[nodiscard]] bool await_suspend(lowlevel::task_coroutine from) {
    caller = from;
    const resumption callee = callee_.release(result_, this);
    return !call_in_place(this_thread(), callee, from);
  }
  [[gnu::always_inline]] T await_resume() {
    if (error) [[unlikely]] {
      set_unwinding(false);
      std::rethrow_exception(std::move(error));
    }
    return result_.take();
  }
  /// For `as_result`, which calls `await_resume` only if this returns no error.
  std::error_code catch_code() const noexcept {
    const std::error_code code = error ? lowlevel::code_of(error) : std::error_code();
    if (code) set_unwinding(false);
    return code;
  }

 private:
  Callee callee_;
  [[no_unique_address]] lowlevel::slot<T> result_;
};

template <class A>
concept native = std::derived_from<std::remove_cvref_t<A>, lowlevel::native_awaiter>;

/// A task, a join handle, or anything else whose `operator co_await` returns one of plait's awaiters.
template <class A>
concept indirectly_native = requires(A&& awaitable) {
  { std::forward<A>(awaitable).operator co_await() } -> native;
};

template <native A>
A& awaiter_of(A&& awaiter) noexcept {  // NOLINT(*-missing-std-forward)
  // NOLINTNEXTLINE(readability-redundant-casting): in C++23 the bare name would be an rvalue
  return static_cast<A&>(awaiter);
}

/// A task that is awaited directly outlives its awaiter, which therefore only borrows it.
template <class T>
auto awaiter_of(task<T>& callee) noexcept {
  return call_awaiter<T, task<T>&>(callee);
}
template <class T>
auto awaiter_of(task<T>&& callee) noexcept {  // NOLINT(*-param-not-moved)
  return awaiter_of(callee);
}

template <indirectly_native A>
auto awaiter_of(A&& awaitable) {
  return std::forward<A>(awaitable).operator co_await();
}

/// Another library's awaitable.
template <class A>
concept foreign = !native<A> && !indirectly_native<A> && foreign_awaitable<A>;

template <foreign A>
foreign_awaiter<A> awaiter_of(A&& awaitable) noexcept {
  return foreign_awaiter<A>(std::forward<A>(awaitable));
}

}  // namespace detail

namespace lowlevel {

/// Whatever a task can await.
template <class A>
concept awaitable = detail::native<A> || detail::indirectly_native<A> || detail::foreign<A>;

/// The type of `co_await a` in a task.
template <awaitable A>
using await_result = decltype(detail::awaiter_of(std::declval<A>()).await_resume());

/// What `own` returns for an operation that borrows nothing.
struct nothing_kept {};

/// Ends an operation's borrowing from the expression that created it, by calling its `own()` if it has one. Returns
/// whatever must then live as long as the operation. An operation that wraps others passes the call on to them.
template <class A>
auto own([[maybe_unused]] A& operand) {
  if constexpr (detail::native<A> && requires { operand.own(); }) {
    return operand.own();
  } else {
    return nothing_kept();
  }
}

}  // namespace lowlevel

namespace detail {

using lowlevel::await_result;
using lowlevel::awaitable;

// Packed, so that the compiler can put the frame's own small fields right behind it.
class [[gnu::packed, gnu::aligned(4)]] promise_base : public lowlevel::frame_allocated {
 public:
  promise_base() noexcept {}  // NOLINT(*-member-init, *-use-equals-default, *UninitializedObject): see the members
  // NOLINTNEXTLINE(*-convert-member-functions-to-static)
  std::suspend_always initial_suspend() const noexcept { return {}; }
  std::suspend_never final_suspend() const noexcept {
    return_to(call_);
    return {};
  }

  [[gnu::always_inline]] void unhandled_exception() const noexcept { fail_call(call_); }

  template <class A>
  decltype(auto) await_transform(A&& operand, std::source_location where = std::source_location::current()) {
    static_assert(awaitable<A>,
                  "a plait::task cannot await this: it is no awaitable, or one tied to its own library's coroutines "
                  "(for Asio's, use plait::use_task)");
    await_ = static_cast<std::uint32_t>(std::bit_cast<std::uintptr_t>(where));
    if constexpr (native<A>) lowlevel::begin_use(operand);
    return awaiter_of(std::forward<A>(operand));
  }

  void called_from(call* from) noexcept { call_ = from; }
  call* awaited_by() const noexcept { return call_; }

  /// For a dump of a coroutine that is suspended at an await.
  resumption caller() const noexcept { return call_ != nullptr ? call_->caller : resumption(); }
  std::source_location last_await(const void* frame) const noexcept {
    const std::uintptr_t code = *static_cast<const std::uintptr_t*>(frame);  // the function that resumes it
    const auto distance = static_cast<std::int32_t>(await_ - static_cast<std::uint32_t>(code));
    return std::bit_cast<std::source_location>(code + static_cast<std::uintptr_t>(distance));
  }

 private:
  call* call_;  // set as it starts; null in a task's outermost coroutine
  // The low half of a location's address, which lies within 2 GiB of the coroutine's code. Only an await sets it.
  std::uint32_t await_;
};

template <class T>
class [[gnu::packed, gnu::aligned(4)]] promise : public promise_base {
 public:
  promise() noexcept {}  // NOLINT(*-member-init, *-use-equals-default, *UninitializedObject): see the member
  task<T> get_return_object() noexcept { return task<T>(std::coroutine_handle<promise>::from_promise(*this)); }
  template <std::convertible_to<T> U = T>
  void return_value(U&& value) {
    result_->put(std::forward<U>(value));
  }
  void deliver_to(slot<T>& result) noexcept { result_ = &result; }

 private:
  slot<T>* result_;  // set as it starts
};

template <>
class promise<void> : public promise_base {
 public:
  task<void> get_return_object() noexcept;
  void return_void() const noexcept {}
  void deliver_to(slot<void>& /*result*/) const noexcept {}
};

template <class T, class A, class Kept = lowlevel::nothing_kept>
task<T> await_in_task(A operand, [[maybe_unused]] Kept kept = {}) {
  co_return co_await std::forward<A>(operand);
}

/// A task may be stored or spawned, and so outlive the expression that creates it.
template <native A>
task<await_result<A>> own_in_task(A& operation) {
  lowlevel::require_unused(operation);
  auto kept = lowlevel::own(operation);
  return await_in_task<await_result<A>, A>(std::move(operation), std::move(kept));
}

}  // namespace detail

/// A coroutine that returns a `T`. It starts when it is awaited or spawned, and awaiting it is a call: it makes no trip
/// through a queue. Its frame and arguments are destroyed as soon as it ends.
template <class T>
class [[nodiscard]] task {
 public:
  using promise_type = detail::promise<T>;
  using value_type = T;

  using awaiter = detail::call_awaiter<T, task>;

  task() noexcept = default;
  /// Any of plait's operations is a task too.
  template <detail::native A>
    requires(!std::is_reference_v<A> && std::same_as<lowlevel::await_result<A>, T>)
  task(A&& operation) : task(detail::own_in_task(operation)) {}  // NOLINT(*-explicit-*, *-missing-std-forward)
  task(task&& other) noexcept : coroutine_(std::exchange(other.coroutine_, {})) {}
  task& operator=(task other) noexcept {
    std::swap(coroutine_, other.coroutine_);
    return *this;
  }
  ~task() {
    if (coroutine_) coroutine_.destroy();
  }

  /// False once the task has been moved from, awaited or spawned.
  bool valid() const noexcept { return static_cast<bool>(coroutine_); }

  awaiter operator co_await() noexcept { return awaiter(std::move(*this)); }

  /// Throws `std::logic_error` unless `valid()`.
  void require_valid() const {
    if (!coroutine_) [[unlikely]]
      lowlevel::throw_misuse("this task is empty: it was moved from, or has already been awaited or spawned");
  }

  /// For the runtime: gives up the coroutine, which must now be run to its end.
  detail::resumption release(lowlevel::slot<T>& result, detail::call* from = nullptr) {
    require_valid();
    const auto coroutine = std::exchange(coroutine_, {});
    coroutine.promise().called_from(from);
    coroutine.promise().deliver_to(result);
    return coroutine;
  }

 private:
  friend promise_type;
  explicit task(std::coroutine_handle<promise_type> coroutine) noexcept : coroutine_(coroutine) {}

  std::coroutine_handle<promise_type> coroutine_;
};

inline task<void> detail::promise<void>::get_return_object() noexcept {
  return task<void>(std::coroutine_handle<promise>::from_promise(*this));
}

}  // namespace plait
