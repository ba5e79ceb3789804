#pragma once

#include "os/futex.hpp"

namespace plait::detail {

/// The mailbox of the thread that creates workers. All of it is async-signal-safe.
class thread_requests {
 public:
  /// Work is waiting for a thread.
  void request() noexcept {
    // Release: the creator must count the processor that the caller has just made idle.
    if (!needed_.exchange(true, std::memory_order_release)) changed_.signal();
  }
  /// Something else that the creator looks at has changed.
  void notify() noexcept { changed_.signal(); }

  /// How many spares it keeps ready, and how many workers there are.
  int reserve() const noexcept { return reserve_.load(std::memory_order_relaxed); }
  int threads() const noexcept { return threads_; }

  // For the creator.
  const event_count& changed() const noexcept { return changed_; }
  bool take_request() noexcept { return needed_.exchange(false, std::memory_order_acquire); }
  void set_reserve(int spares) noexcept { reserve_.store(spares, std::memory_order_relaxed); }
  void count_threads(int change) noexcept { threads_ += change; }

 private:
  event_count changed_;
  std::atomic<bool> needed_{false};
  std::atomic<int> reserve_{0};
  std::atomic<int> threads_{0};
};

}  // namespace plait::detail
