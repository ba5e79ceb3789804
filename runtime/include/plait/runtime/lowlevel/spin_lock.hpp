#pragma once

#include <plait/runtime/detail/context.hpp>

namespace plait::lowlevel {

/// A one-byte lock for a few dozen instructions. Its holder is never stopped by preemption.
class spin_lock {
 private:
  friend class spin_guard;
  bool held_ = false;
};

/// Holds a `spin_lock`. Never keep one across an await. Unlocking is a single store, so an object whose destructor
/// takes its own lock once may be destroyed while another thread is just leaving it.
class [[nodiscard]] spin_guard {
 public:
  explicit spin_guard(spin_lock& lock) noexcept : spin_guard(lock.held_) {}
  explicit spin_guard(detail::task_record& task) noexcept : spin_guard(task.locked) {}
  spin_guard(const spin_guard&) = delete;
  spin_guard& operator=(const spin_guard&) = delete;
  ~spin_guard() {
    held_.store(false, std::memory_order_release);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    count(-1);
  }

 private:
  friend class biased_lock;

  explicit spin_guard(bool& held) noexcept : held_(held), locks_(detail::this_thread().locks) {
    count(1);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (held_.exchange(true, std::memory_order_acquire)) [[unlikely]]
      contend(held_);
  }
  // Only this thread and its signal handler see the count, so it needs no locked instruction.
  void count(int change) noexcept {
    locks_.store(locks_.load(std::memory_order_relaxed) + change, std::memory_order_relaxed);
  }
  static void contend(std::atomic_ref<bool> held) noexcept;

  std::atomic_ref<bool> held_;
  std::atomic<int>& locks_;
};

}  // namespace plait::lowlevel
