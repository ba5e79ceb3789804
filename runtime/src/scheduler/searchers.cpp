#include "scheduler/searchers.hpp"

namespace plait::detail {

void searchers::wake_one() noexcept {
  int none = 0;
  if (count_.compare_exchange_strong(none, 1, std::memory_order_seq_cst)) events_.wake_one();
}

bool searchers::local_work_is_unwatched() const noexcept {
  return count() == 0 && !is_backing_off() && std::ranges::any_of(pool_.processors(), &processor::needs_searcher);
}

void searchers::wake_if_needed() noexcept {
  full_fence();
  if (count() == 0 && pool_.idle() > 0 && (has_shared_work() || local_work_is_unwatched())) wake_one();
}

void searchers::note_success() noexcept {
  backoff_.store(0, std::memory_order_relaxed);
  backoff_ends_.store(never, std::memory_order_relaxed);
}

void searchers::back_off(bool look_again) noexcept {
  const nanos longer = std::min(2 * backoff_.load(std::memory_order_relaxed), tuning::longest_steal_backoff);
  const nanos delay = look_again ? std::max(longer, tuning::spin_limit) : tuning::spin_limit;
  backoff_.store(delay, std::memory_order_relaxed);
  if (!look_again || is_backing_off()) return;
  backoffs_.fetch_add(1, std::memory_order_relaxed);
  const nanos end = monotonic_now() + delay;
  // Sequentially consistent: either end_backoff() sees this, or we see that the alarm is unset.
  backoff_ends_.store(end, std::memory_order_seq_cst);
  events_.set_alarm_by(end);
}

bool searchers::end_backoff(nanos now) noexcept {
  const nanos end = backoff_ends_.load(std::memory_order_seq_cst);
  if (end > now) {
    events_.set_alarm_by(end);
    return false;
  }
  backoff_ends_.store(never, std::memory_order_seq_cst);
  return true;
}

}  // namespace plait::detail
