// The simplest sources: a locked list of waiters, and a flag that releases them.
#pragma once

#include <plait/runtime/lowlevel/spin_lock.hpp>
#include <plait/runtime/lowlevel/wait.hpp>

namespace plait::lowlevel {

/// A `wait_list` and its lock.
struct wait_queue {
  wait_queue() noexcept = default;
  wait_queue(const wait_queue&) = delete;
  wait_queue& operator=(const wait_queue&) = delete;
  /// Takes the lock: a waiter may see that it can go on, and destroy the queue, before its waker has unlocked.
  ~wait_queue() { const spin_guard last_user(lock); }

  /// Lists `who` unless `ready()`, which is called under the lock. True if it was listed.
  template <class Ready>
  bool enlist_unless(waiter& who, Ready ready) noexcept {
    const spin_guard guard(lock);
    if (ready()) return false;
    waiters.push_back(who);
    return true;
  }

  void delist(waiter& who) noexcept {
    const spin_guard guard(lock);
    waiters.withdraw(who);
  }

  /// Calls `change` under the lock, and wakes every waiter.
  template <class Change>
  void wake_all(Change change) noexcept {
    wake_list wakes;
    const spin_guard guard(lock);
    change();
    waiters.wake_all(wakes);
  }

  wait_list<> waiters;
  spin_lock lock;
};

/// A flag that releases its waiters when it is set. `condition_wait<event_flag>` is the operation that waits for it.
/// Threads: any, and a waiter may destroy the flag as soon as it sees it set.
class event_flag {
 public:
  /// Calls `change` under the lock of `queue()`, and sets the flag.
  template <class Change>
  void set(Change change) noexcept {
    queue_.wake_all([&] {
      change();
      // Release: a waiter that finds the flag set in is_ready() takes no lock.
      set_.store(true, std::memory_order_release);
    });
  }
  void set() noexcept {
    set([] {});
  }
  void reset() noexcept { set_.store(false, std::memory_order_relaxed); }

  bool is_ready() const noexcept { return set_.load(std::memory_order_acquire); }
  wait_queue& queue() const noexcept { return queue_; }

 private:
  std::atomic<bool> set_{false};
  mutable wait_queue queue_;
};

}  // namespace plait::lowlevel
