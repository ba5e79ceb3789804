#include <plait/sync/wait_group.hpp>

namespace plait {
namespace {

/// 1 if a round of work begins with this change, and -1 if one ends.
int round_change(std::int64_t before, std::int64_t change) noexcept {
  return static_cast<int>(before + change > 0) - static_cast<int>(before > 0);
}

}  // namespace

void wait_group::cross_zero(std::int64_t before, std::int64_t change) {
  int rounds = round_change(before, change);
  const bool negative = change < 0 && before + change < 0;
  if (negative) rounds += round_change(count_.fetch_sub(change, std::memory_order_acq_rel), -change);
  {
    lowlevel::wake_list wakes;
    const lowlevel::spin_guard guard(queue_.lock);
    rounds_.store(rounds_.load(std::memory_order_relaxed) + rounds, std::memory_order_release);
    if (is_ready()) queue_.waiters.wake_all(wakes);
  }
  if (negative)
    lowlevel::throw_misuse("a wait_group's count cannot be negative: done() was called more often than add() allowed");
}

}  // namespace plait
