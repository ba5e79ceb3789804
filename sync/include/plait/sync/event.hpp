#pragma once

#include <plait/sync/detail/gate.hpp>

namespace plait {

/// A flag that tasks can wait for. Every member may be called from any thread, and the last waiter may destroy the
/// event as soon as it sees it set.
class event {
 public:
  using wait_operation = detail::gate_operation<event>;

  /// Releases every waiter, and all that come later.
  void set() noexcept {
    lowlevel::wake_list wakes;
    const lowlevel::spin_guard guard(lobby_.lock);
    // Release: a waiter that finds the flag set in is_set() takes no lock.
    set_.store(true, std::memory_order_release);
    lobby_.waiters.wake_all(wakes);
  }

  /// Makes later waits wait again. Those that `set` released stay released.
  void reset() noexcept { set_.store(false, std::memory_order_relaxed); }

  bool is_set() const noexcept { return set_.load(std::memory_order_acquire); }

  /// Waits until the event is set. Cancelled: ends at once.
  wait_operation wait() const noexcept { return wait_operation(*this); }

  /// The same for a thread, or for plain code in a task.
  void blocking_wait() const { lowlevel::wait_blocking(wait()); }

 private:
  friend detail::gate_base<wait_operation, const event>;
  detail::lobby<>& waiting() const noexcept { return lobby_; }
  bool is_open() const noexcept { return is_set(); }

  std::atomic<bool> set_{false};
  mutable detail::lobby<> lobby_;
};

}  // namespace plait
