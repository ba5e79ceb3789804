#pragma once

#include <plait/sync/semaphore.hpp>

namespace plait {

/// A lock for many readers or one writer, granted in the order of asking, so neither kind starves. It is not recursive:
/// a reader that asks again waits behind any writer that is waiting for it. Every member may be called from any thread.
class shared_mutex {
  // A reader holds one permit, and a writer all of them.
  template <std::int64_t Permits>
  class [[nodiscard]] holder {
   public:
    holder() noexcept = default;
    explicit holder(semaphore::permit held) noexcept : held_(std::move(held)) {}

    /// Unlocks early. It does nothing if the lock is not held.
    void unlock() noexcept { held_.release(); }
    bool owns_lock() const noexcept { return held_.count() != 0; }
    explicit operator bool() const noexcept { return owns_lock(); }

   private:
    semaphore::permit held_;
  };

 public:
  /// Each holds the lock until it is destroyed, and may move to another task or thread.
  using guard = holder<semaphore::most>;
  using shared_guard = holder<1>;

  /// Wait for the lock, and return its guard. Cancelled: it was not taken, and those behind move up.
  semaphore::operation<guard> lock() PLAIT_LIFETIMEBOUND { return {permits_, semaphore::most}; }
  semaphore::operation<shared_guard> lock_shared() PLAIT_LIFETIMEBOUND { return {permits_, 1}; }

  /// Empty if that would have to wait.
  [[nodiscard]] std::optional<guard> try_lock() { return at_once(lock()); }
  [[nodiscard]] std::optional<shared_guard> try_lock_shared() { return at_once(lock_shared()); }

  /// For a thread, or for plain code in a task.
  guard blocking_lock() { return lowlevel::wait_blocking(lock()); }
  shared_guard blocking_lock_shared() { return lowlevel::wait_blocking(lock_shared()); }

 private:
  template <class Guard>
  static std::optional<Guard> at_once(semaphore::operation<Guard> op) noexcept {
    if (!op.attempt()) return std::nullopt;
    return op.take();
  }

  semaphore permits_{semaphore::most};
};

}  // namespace plait
