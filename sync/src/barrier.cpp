#include <plait/runtime/yield.hpp>
#include <plait/sync/barrier.hpp>

#include "arguments.hpp"

namespace plait {

/// What the tasks of one round wait for.
struct barrier::round {
  bool is_ready() const noexcept { return owner->rounds_ended_.load(std::memory_order_acquire) != number; }
  lowlevel::wait_queue& queue() const noexcept { return owner->queue_; }

  /// True for the last, who ends the round.
  bool arrive() noexcept {
    lowlevel::wake_list wakes;
    const lowlevel::spin_guard guard(queue().lock);
    number = owner->rounds_ended_.load(std::memory_order_relaxed);
    if (++owner->arrived_ < owner->parties_) return false;
    owner->arrived_ = 0;
    owner->rounds_ended_.store(number + 1, std::memory_order_release);
    queue().waiters.wake_all(wakes);
    return true;
  }

  /// False if it is too late, because the round has ended with this arrival counted.
  bool leave() const noexcept {
    const lowlevel::spin_guard guard(queue().lock);
    if (is_ready()) return false;
    --owner->arrived_;
    return true;
  }

  barrier* owner;
  std::uint64_t number = 0;
};

barrier::barrier(quantity parties)
    : parties_(sync_detail::require_within("a barrier's number of parties", parties, 1)) {}

task<bool> barrier::arrive_and_wait() {
  co_await checkpoint();
  round present{this};
  if (present.arrive()) co_return true;
  try {
    co_await lowlevel::condition_wait<round>(present);
  } catch (const cancelled&) {
    if (present.leave()) throw;
  }
  co_return false;
}

}  // namespace plait
