// A spin lock that costs no locked instruction while only one thread uses it.
//
// Tasks that talk to each other gather on one processor, and then the atomic exchange of a plain spin lock is half the
// price of a message. So a worker that has taken the lock many times in a row becomes its *bias owner*:
//
//  - The bias owner stores the lock's address in its slot, checks that it has the bias, works, and clears the slot.
//  - Any other thread takes the spin lock, ends the bias, issues a heavy fence, and waits while the slot names it.
//
// The fence makes at least one of them see the other. The mark is in the thread's slot and not in the lock, because a
// thread that is slow to notice the end of its bias would overwrite the mark of the next one. A fence takes
// microseconds and interrupts other cores, so the whole process grants biases, and thereby ends them, at a bounded
// rate.
#pragma once

#include <plait/runtime/lowlevel/spin_lock.hpp>

namespace plait {
namespace detail {

/// Slots are never freed. When its thread ends, one passes to another thread, along with its biases.
struct alignas(128) bias_slot {
  std::atomic<const void*> inside{nullptr};
  std::atomic<bool> taken{false};
};

}  // namespace detail

namespace lowlevel {

/// For what is locked at every operation. The rules of `spin_lock` apply.
class biased_lock {
 public:
  /// Whether some thread has the bias at the moment.
  bool is_biased() const noexcept { return bias_owner_.load(std::memory_order_relaxed) != nullptr; }

  /// For its holder: whether it has lately gone to another thread more often than one time in five.
  bool is_contended() const noexcept { return contention_ >= contended; }
  void forget_contention() noexcept { contention_ = 0; }

 private:
  friend class biased_guard;
  static constexpr std::uint8_t contended = 32;

  void take(detail::thread_context& thread) noexcept;
  void end_bias(detail::thread_context& thread) noexcept;
  void offer_bias(detail::thread_context& thread) noexcept;

  std::atomic<detail::bias_slot*> bias_owner_{nullptr};  // changes only under `held_`
  const detail::thread_context* last_ = nullptr;         // who took `held_` last, and how often in a row
  std::uint16_t streak_ = 0;
  std::uint8_t contention_ = 0;
  bool held_ = false;
};

class [[nodiscard]] biased_guard {
 public:
  [[gnu::always_inline]] explicit biased_guard(biased_lock& lock) noexcept
      : lock_(lock), thread_(detail::this_thread()), slot_(thread_.slot) {
    count(1);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (slot_ != nullptr && has_bias() && slot_->inside.load(std::memory_order_relaxed) == nullptr) {
      slot_->inside.store(&lock, std::memory_order_release);
      std::atomic_signal_fence(std::memory_order_seq_cst);  // the light half of the fence in end_bias()
      if (has_bias()) [[likely]]
        return;
      slot_->inside.store(nullptr, std::memory_order_release);
    }
    slot_ = nullptr;
    lock.take(thread_);
  }
  biased_guard(const biased_guard&) = delete;
  biased_guard& operator=(const biased_guard&) = delete;

  [[gnu::always_inline]] ~biased_guard() {
    // Release: the next holder, in take() or end_bias(), sees what this one did.
    if (slot_ != nullptr) {
      slot_->inside.store(nullptr, std::memory_order_release);
    } else {
      std::atomic_ref(lock_.held_).store(false, std::memory_order_release);
    }
    std::atomic_signal_fence(std::memory_order_seq_cst);
    count(-1);
  }

 private:
  // Relaxed: the slot's thread gave itself the bias, and nobody else has been inside since.
  bool has_bias() const noexcept { return lock_.bias_owner_.load(std::memory_order_relaxed) == slot_; }
  void count(int change) noexcept {
    thread_.locks.store(thread_.locks.load(std::memory_order_relaxed) + change, std::memory_order_relaxed);
  }

  biased_lock& lock_;
  detail::thread_context& thread_;
  detail::bias_slot* slot_;  // null if it holds the spin lock
};

}  // namespace lowlevel
}  // namespace plait
