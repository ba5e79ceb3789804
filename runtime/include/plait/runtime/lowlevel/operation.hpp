// Operations: waits that either happen or do not, and so can be awaited, timed out, selected or waited for by a thread.
//
// To write one, derive from `operation<Derived>` and supply:
//
//   static constexpr wait_reason reason;
//   bool attempt();                  does it now if it can be done (failing counts as done); cheap when it cannot
//   bool enlist();                   under the source's lock: false if `attempt` might succeed now, else lists *this
//   void delist();                   under the source's lock: `wait_list::withdraw`
//   T take();                        the result, or throws the failure
//   std::error_code error() const;   optional: the failure that `take` would throw, which spares `as_result` the throw
//   void forfeit();                  optional: gives up what it holds between attempts, since another case has won
//   void report_abandoned();         optional: tells the `failure_observer` of its time-out or cancellation
//   bool consumed() const;           optional: false if it only observes its source, and takes nothing
//   void restart();                  optional: clears what one use has left; without it a second use throws
//
// A source ends the wait by marking the waiter. `completed` says that it did the operation on the task's behalf.
// Sources of a `retrying_operation` may also mark it `idle` (try again) or `notified` (try again even if cancelled or
// if another case is ready, because no other waiter was woken).
#pragma once

#include <plait/runtime/lowlevel/budget.hpp>
#include <plait/runtime/lowlevel/wait.hpp>
#include <plait/runtime/task.hpp>

namespace plait::lowlevel {

/// What a combinator sees of an operation. One that wraps or joins others derives from `driver` and supplies these.
template <class Op>
concept selectable = detail::native<Op> && requires(std::remove_cvref_t<Op>& op, ticket wait) {
  { op.try_complete() } -> std::same_as<bool>;    // only while nothing is listed
  { op.begin_wait(wait) } -> std::same_as<bool>;  // false: do not park; `end_wait` follows either way
  { op.end_wait() } -> std::same_as<bool>;        // delists; true if the operation has happened; may be repeated
  { std::remove_cvref_t<Op>::retries } -> std::convertible_to<bool>;
  op.take();
};

/// An operation that stands for something else, as a named `join_handle`'s awaiter does for the handle.
template <class A>
concept operation_like = selectable<A> || (detail::indirectly_native<A> && std::is_lvalue_reference_v<A> &&
                                           selectable<decltype(detail::awaiter_of(std::declval<A>()))>);

/// Takes `what` for a combinator to drive. An operation is used up, named or not.
template <operation_like A>
[[gnu::always_inline]] inline auto as_operation(A&& what) {
  if constexpr (selectable<A>) {
    lowlevel::require_unused(what);
    return std::remove_cvref_t<A>(std::move(what));  // NOLINT(bugprone-move-forwarding-reference): it is used up
  } else {
    return detail::awaiter_of(std::forward<A>(what));
  }
}

template <operation_like A>
using operation_of = decltype(as_operation(std::declval<A>()));

/// The failure of an operation that has happened, as far as it is known without throwing.
template <class Op>
std::error_code error_of(const Op& op) noexcept {
  if constexpr (requires { op.error(); }) {
    return op.error();
  } else {
    return {};
  }
}

/// For an operation that will not be attempted again, but may live on: until the end of the expression, or by a name.
template <class Op>
void forfeit([[maybe_unused]] Op& op) noexcept {
  if constexpr (requires { op.forfeit(); }) op.forfeit();
}

/// For an operation that a time-out or cancellation has ended, perhaps before it began to wait.
template <class Op>
void report_abandoned([[maybe_unused]] Op& op) noexcept {
  if constexpr (requires { op.report_abandoned(); }) op.report_abandoned();
}

/// The `await_resume` of an operation: ends the wait, and returns the result or throws `cancelled`. A class that hides
/// the `take` of the operation that it derives from must call this from an `await_resume` of its own.
template <class Op>
[[gnu::always_inline]] inline decltype(auto) take_result(Op& op) {
  if (!op.end_wait()) [[unlikely]] {
    lowlevel::report_abandoned(op);
    throw_cancelled();
  }
  if constexpr (Op::reason == wait_reason::network) end_submission();
  return op.take();
}

/// Whether an operation that has happened took something that would be lost if its result were dropped. One that only
/// observes, such as a timer or a wait for an event, did not, and so loses a `race` to a task that has finished.
template <class Op>
bool consumed(const Op& op) noexcept {
  if constexpr (requires { op.consumed(); }) {
    return op.consumed();
  } else {
    return Op::reason != wait_reason::timer;
  }
}

/// Makes a `selectable` awaitable. `Retries` says whether a wake may leave it still to be done.
template <class Derived, bool Retries, class Base = single_use>
class driver;

template <class Derived, class Base>
class driver<Derived, false, Base> : public Base {
 public:
  static constexpr bool retries = false;
  /// What one await takes from the budget.
  static constexpr int cost = lowlevel::cost::in_memory;

  bool await_ready() { return spend_budget(Derived::cost) && self().try_complete(); }

  bool await_suspend(task_coroutine coroutine) {
    const detail::thread_context& thread = detail::this_thread();
    detail::task_record& task = *thread.task;
    if (thread.must_pause()) [[unlikely]] {
      if (task.is_cancelled()) return false;
      if (self().try_complete()) {
        detail::requeue(coroutine);
        return true;
      }
    }
    task.resume = coroutine;
    for (;;) {
      const ticket wait(task);
      if (self().begin_wait(wait) && wait.park(Derived::reason)) return true;
      if (self().end_wait() || task.is_cancelled() || self().try_complete()) return false;
    }
  }

  [[gnu::always_inline]] decltype(auto) await_resume() { return lowlevel::take_result(self()); }

 private:
  Derived& self() noexcept { return static_cast<Derived&>(*this); }
};

/// If `Derived` has `bool defer()`, it is called in place of each attempt of a direct await. It may mark the waiter
/// `notified`, pass the operation to `lowlevel::defer`, and return true. The next `attempt` then collects the result.
template <class Derived, class Base>
class driver<Derived, true, Base> : detail::awaiting_step, public Base {
 public:
  static constexpr bool retries = true;
  static constexpr int cost = lowlevel::cost::in_memory;

  driver() noexcept {}  // NOLINT(*-member-init, *-use-equals-default, *UninitializedObject): set on suspending
  driver(driver&& other) noexcept : Base(std::move(other)) {}  // NOLINT(*-member-init, *UninitializedObject)
  driver& operator=(driver&&) = delete;
  ~driver() = default;

  bool await_ready() { return spend_budget(Derived::cost) && !defers() && self().try_complete(); }

  bool await_suspend(task_coroutine coroutine) noexcept {
    const detail::thread_context& thread = detail::this_thread();
    coroutine_ = coroutine;
    run = [](detail::step& woken) noexcept {
      auto& op = static_cast<driver&>(woken);
      detail::thread_context& here = detail::this_thread();
      if (op.self().end_wait() || op.advance(*here.task, true)) here.next = op.coroutine_;
    };
    if (thread.must_pause() && !thread.task->is_cancelled()) [[unlikely]] {
      // Yield first: a task that yielded after taking a lock would make everybody queue behind it.
      detail::requeue(static_cast<detail::step&>(*this));
      return true;
    }
    return !advance(*thread.task, defers());
  }

  [[gnu::always_inline]] decltype(auto) await_resume() { return lowlevel::take_result(self()); }

 private:
  Derived& self() noexcept { return static_cast<Derived&>(*this); }
  static constexpr bool defers() noexcept {
    return requires(Derived& op) { op.defer(); };
  }

  /// True once the coroutine can go on; false if the task has been suspended.
  bool advance(detail::task_record& task, bool attempt) noexcept {
    task.resume = static_cast<detail::step&>(*this);
    for (;; attempt = true) {
      if (task.is_cancelled()) return true;
      if (attempt) {
        if constexpr (defers()) {
          if (self().defer()) return false;
        }
        if (self().try_complete()) return true;
      }
      const ticket wait(task);
      if (self().begin_wait(wait) && wait.park(Derived::reason)) return false;
      if (self().end_wait()) return true;
    }
  }
};

/// Awaits an operation as usual, but returns whether it has happened, and leaves its result to `take`. So cancellation
/// throws nothing.
template <class Op>
class [[nodiscard]] happening : public native_awaiter {
 public:
  explicit happening(Op& op) : op_(&op) { lowlevel::begin_use(op); }

  bool await_ready() { return op_->await_ready(); }
  bool await_suspend(task_coroutine coroutine) { return op_->await_suspend(coroutine); }
  bool await_resume() { return op_->end_wait(); }

 private:
  Op* op_;
};

/// An operation with one waiter at one source. `Waiter` may add what the source needs to see, such as a value's
/// address. `Flag` comes last, where it fits in the waiter's padding.
template <class Derived, class Waiter = waiter, bool Retries = false, class Flag = use_flag>
class operation : public driver<Derived, Retries, native_awaiter>, public Waiter, public Flag {
 public:
  bool try_complete() {
    if (!self().attempt()) return false;
    this->mark(waiter::state::completed);
    return true;
  }

  bool begin_wait(ticket wait) {
    this->bind(wait);
    return self().enlist();
  }

  bool end_wait() {
    waiter::state now = this->current();
    if (now == waiter::state::completed) [[likely]]
      return true;
    if (now == waiter::state::listed) {
      self().delist();
      now = this->current();
    }
    if (!Retries || now != waiter::state::notified) return now == waiter::state::completed;
    this->mark(waiter::state::idle);
    return try_complete();
  }

  /// Called before another use: forgets that the operation has happened.
  void reset_wait() {
    if (this->current() == waiter::state::listed) throw_misuse("another task is still waiting for this operation");
    this->mark(waiter::state::idle);
  }

 private:
  Derived& self() noexcept { return static_cast<Derived&>(*this); }
};

/// An operation that the task does by itself once woken. Its `attempt` and `enlist` must not throw: keep a failure for
/// `take`.
template <class Derived, class Waiter = waiter>
using retrying_operation = operation<Derived, Waiter, true>;

struct no_use_flag {};

/// An operation that keeps nothing from one use to the next, and so needs no room to record that it has been used.
template <class Derived>
using stateless_operation = operation<Derived, waiter, false, no_use_flag>;

/// Lets plain code wait as a task does. Inside a task it gives up the processor for as long as it lives.
class thread_wait {
 public:
  thread_wait() noexcept;
  thread_wait(const thread_wait&) = delete;
  thread_wait& operator=(const thread_wait&) = delete;
  ~thread_wait();

  ticket next_ticket() noexcept {
    record_.link = nullptr;
    return ticket(record_);
  }
  /// Sleeps until `wait` has been claimed.
  void sleep(ticket wait) noexcept;

 private:
  std::uint64_t region_;
  detail::task_record record_;
};

/// Blocks the calling thread until `op` has happened, and returns its result. Cancellation does not end the wait.
template <selectable Op>
decltype(auto) wait_blocking(Op&& op) {  // NOLINT(*-missing-std-forward)
  lowlevel::begin_use(op);
  if (!op.try_complete()) {
    thread_wait thread;
    do {
      const ticket wait = thread.next_ticket();
      if (op.begin_wait(wait)) thread.sleep(wait);
    } while (!op.end_wait() && !op.try_complete());
  }
  return op.take();
}

}  // namespace plait::lowlevel
