#pragma once

#include <plait/runtime/lowlevel/budget.hpp>
#include <plait/runtime/lowlevel/wait_queue.hpp>

namespace plait::lowlevel {

/// How one task waits for work that it has handed to another library, and cannot abandon. The doorbell's lock
/// guards whatever the two share, so the task may destroy both as soon as it has seen the last change.
class doorbell {
 public:
  class [[nodiscard]] awaiter : public native_awaiter {
   public:
    awaiter(doorbell& bell, bool cancellable) noexcept : bell_(&bell), cancellable_(cancellable) {}
    bool await_ready() const noexcept { return false; }
    bool await_suspend(task_coroutine coroutine) const noexcept;
    void await_resume() const noexcept;

   private:
    doorbell* bell_;
    bool cancellable_;
  };

  /// Calls `change` under the lock, and wakes the task on its own runtime. Threads: any.
  template <class Change>
  void ring(Change change) noexcept {
    rung_.set(change);
  }
  void ring() noexcept {
    ring([] {});
  }

  /// Calls `look` under the lock, and forgets the rings so far.
  template <class Look>
  auto answer(Look look) noexcept {
    const spin_guard guard(rung_.queue().lock);
    rung_.reset();
    return look();
  }

  /// Waits until the bell has been rung, or, if `cancellable`, until the task is cancelled. It throws nothing.
  awaiter wait(bool cancellable) noexcept { return {*this, cancellable}; }

  // For an `operation` that waits for a ring.
  bool rung() const noexcept { return rung_.is_ready(); }
  bool enlist(waiter& who) noexcept {
    return rung_.queue().enlist_unless(who, [this] { return rung(); });
  }
  void delist(waiter& who) noexcept { rung_.queue().delist(who); }

 private:
  event_flag rung_;
  waiter waiter_;
};

}  // namespace plait::lowlevel
