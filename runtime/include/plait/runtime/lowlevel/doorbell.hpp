#pragma once

#include <plait/runtime/detail/slot.hpp>
#include <plait/runtime/lowlevel/spin_lock.hpp>
#include <plait/runtime/lowlevel/wait.hpp>

namespace plait::lowlevel {

/// Spends some of the task's budget, and yields if that or its slice is used up. Cancellation does not affect it.
class [[nodiscard]] breath : public native_awaiter {
 public:
  bool await_ready() const noexcept {
    constexpr int cost = 16;
    detail::thread_context& thread = detail::this_thread();
    thread.budget -= cost;
    return thread.budget > 0 && !thread.interrupted.load(std::memory_order_relaxed);
  }
  void await_suspend(std::coroutine_handle<> coroutine) const noexcept { detail::requeue(coroutine); }
  void await_resume() const noexcept {}
};

/// How one task waits for work that it has handed to another library, and cannot walk away from. The bell's lock
/// guards whatever the two share, so the task may destroy both as soon as it has seen the last change.
class doorbell {
 public:
  class [[nodiscard]] awaiter : public native_awaiter {
   public:
    awaiter(doorbell& bell, bool cancellable) noexcept : bell_(&bell), cancellable_(cancellable) {}
    bool await_ready() const noexcept { return false; }
    bool await_suspend(std::coroutine_handle<> coroutine) const noexcept;
    void await_resume() const noexcept;

   private:
    doorbell* bell_;
    bool cancellable_;
  };

  /// Calls `change` under the lock, and wakes the task on its own runtime. Threads: any.
  template <class Change>
  void ring(Change change) noexcept {
    wake_list wakes;
    const spin_guard guard(lock_);
    change();
    rung_ = true;
    waiters_.wake_one(wakes);
  }
  void ring() noexcept {
    ring([] {});
  }

  /// Calls `look` under the lock, and forgets the rings so far.
  template <class Look>
  auto answer(Look look) noexcept {
    const spin_guard guard(lock_);
    rung_ = false;
    return look();
  }

  /// Waits until the bell has been rung, or, if `cancellable`, until the task is cancelled. It throws nothing.
  awaiter wait(bool cancellable) noexcept { return {*this, cancellable}; }

  // For an `operation` that waits for a ring.
  bool rung() noexcept;
  bool enlist(waiter& who) noexcept;
  void delist(waiter& who) noexcept;

 private:
  wait_list<> waiters_;
  waiter waiter_;
  spin_lock lock_;
  bool rung_ = false;
};

}  // namespace plait::lowlevel
