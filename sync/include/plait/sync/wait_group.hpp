#pragma once

#include <plait/runtime/lowlevel/condition_operation.hpp>
#include <plait/runtime/quantity.hpp>

namespace plait {

/// Counts unfinished work, and lets tasks wait until there is none. It can be used again afterwards. Every member may
/// be called from any thread, and the last waiter may destroy the group as soon as its wait ends.
class wait_group {
 public:
  using wait_operation = lowlevel::condition_wait<wait_group>;

  wait_group() noexcept = default;
  explicit wait_group(quantity count) { add(count); }

  /// Changes the count. Throws `std::logic_error`, and changes nothing, if that would make it negative or if `change`
  /// is past 2^40 either way.
  void add(quantity change = 1) {
    const std::int64_t by = change;
    if (by > largest_change || by < -largest_change) [[unlikely]]
      lowlevel::throw_misuse("a wait_group's count cannot change by more than 2^40 at once");
    // Release and acquire: each piece of work is seen by whoever brings the count to zero, and so by the waiters.
    const std::int64_t before = count_.fetch_add(by, std::memory_order_acq_rel);
    if (before <= 0 || before + by <= 0) [[unlikely]]
      cross_zero(before, by);
  }

  /// `add(-1)`.
  void done() { add(-1); }

  /// Waits until the count is zero. Cancelled: ends at once, and the count is unchanged.
  wait_operation wait() const noexcept PLAIT_LIFETIMEBOUND { return wait_operation(*this); }

  /// The same for a thread, or for plain code in a task.
  void blocking_wait() const { lowlevel::wait_blocking(wait()); }

 private:
  friend lowlevel::condition_operation<wait_operation, const wait_group>;
  static constexpr std::int64_t largest_change = std::int64_t{1} << 40;

  lowlevel::wait_queue& queue() const noexcept { return queue_; }
  bool is_ready() const noexcept {
    return count_.load(std::memory_order_acquire) <= 0 && rounds_.load(std::memory_order_acquire) == 0;
  }
  void cross_zero(std::int64_t before, std::int64_t change);

  std::atomic<std::int64_t> count_{0};
  // Rises after the count has left zero and falls after it has come back, under the lock. The count alone would let a
  // waiter destroy the group before the last done() had reached the lock.
  std::atomic<int> rounds_{0};
  mutable lowlevel::wait_queue queue_;
};

}  // namespace plait
