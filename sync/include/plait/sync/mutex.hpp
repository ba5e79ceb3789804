// A mutex that allows barging: unlocking frees it and notifies the oldest waiter, which then competes with running
// tasks. Handing it over every time would cost a task switch per lock once a queue had formed. A waiter that loses
// after having waited for a millisecond gets it handed over by the next unlock.
//
// At most one waiter is notified at a time, and meanwhile unlocking is as cheap as with no waiters. So that waiter must
// try for the mutex even if it was cancelled: then either it holds the mutex, or another task does, whose unlock
// notifies the next waiter.
#pragma once

#include <plait/runtime/clock.hpp>
#include <plait/runtime/lowlevel/biased_lock.hpp>
#include <plait/runtime/lowlevel/operation.hpp>

namespace plait {

/// A lock that may be held across awaits, by tasks of any runtime and by threads. It is not recursive.
class mutex {
  struct lock_waiter : lowlevel::waiter {
    steady_clock::time_point since;  // when it first had to wait; zero before that
    bool notified = false;           // an unlock has woken it, and it has not yet tried
    bool lost = false;               // it was woken and lost the mutex, and keeps its place at the front
    bool starving = false;
  };

 public:
  /// Holds the lock until it is destroyed. It may move to another task or thread.
  class [[nodiscard]] guard {
   public:
    guard() noexcept = default;
    guard(guard&& other) noexcept : held_(std::exchange(other.held_, nullptr)) {}
    guard& operator=(guard other) noexcept {
      std::swap(held_, other.held_);
      return *this;
    }
    ~guard() {
      if (held_ != nullptr) held_->unlock();
    }

    /// Unlocks early. It does nothing if the lock is not held.
    void unlock() noexcept { *this = guard(); }
    bool owns_lock() const noexcept { return held_ != nullptr; }
    explicit operator bool() const noexcept { return owns_lock(); }

   private:
    friend class mutex;
    friend class condition_variable;
    explicit guard(mutex& held) noexcept : held_(&held) {}

    mutex* held_ = nullptr;
  };

  class [[nodiscard]] lock_operation : public lowlevel::retrying_operation<lock_operation, lock_waiter> {
   public:
    static constexpr wait_reason reason = wait_reason::lock;
    explicit lock_operation(mutex& wanted) noexcept : mutex_(&wanted) {}

    bool attempt() noexcept { return notified ? mutex_->compete(*this) : mutex_->try_take(); }
    bool enlist() noexcept { return mutex_->enlist(*this); }
    void delist() noexcept { mutex_->delist(*this); }
    guard take() const noexcept { return guard(*mutex_); }
    void restart() noexcept {
      since = {};
      lost = starving = false;
    }

   private:
    mutex* mutex_;
  };

  mutex() noexcept = default;
  mutex(const mutex&) = delete;
  mutex& operator=(const mutex&) = delete;
  /// A holder that has just handed it over may still be leaving.
  ~mutex() { const lowlevel::biased_guard last_user(lock_); }

  /// Waits for the lock, and returns its `guard`. Cancelled: the lock was not taken.
  lock_operation lock() noexcept PLAIT_LIFETIMEBOUND { return lock_operation(*this); }

  /// Empty if the lock is held.
  [[nodiscard]] std::optional<guard> try_lock() noexcept {
    if (!try_take()) return std::nullopt;
    return guard(*this);
  }

  /// `lock` for a thread, or for plain code in a task.
  guard blocking_lock() { return lowlevel::wait_blocking(lock()); }

 private:
  bool try_take() noexcept {
    const lowlevel::biased_guard hold(lock_);
    return !std::exchange(locked_, true);
  }

  void unlock() noexcept {
    {
      const lowlevel::biased_guard hold(lock_);
      if (notified_ || waiters_.empty()) [[likely]] {
        locked_ = false;
        return;
      }
    }
    unlock_and_wake();
  }

  bool compete(lock_waiter& who) noexcept;
  bool enlist(lock_waiter& who) noexcept;
  void delist(lock_waiter& who) noexcept;
  void unlock_and_wake() noexcept;

  lowlevel::biased_lock lock_;  // guards the rest
  lowlevel::wait_list<lock_waiter> waiters_;
  bool locked_ = false;
  bool notified_ = false;  // some waiter has `notified` set
};

}  // namespace plait
