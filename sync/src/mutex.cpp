#include <plait/sync/mutex.hpp>

namespace plait {
namespace {

constexpr std::chrono::milliseconds starvation_limit{1};

}  // namespace

bool mutex::compete(contender& who) noexcept {
  who.on_duty = false;
  who.lost = true;
  const lowlevel::spin_guard hold(lobby_.lock);
  prodded_ = false;
  const std::uint32_t wanted = lobby_.waiters.empty() ? locked : locked | must_wake;
  return (state_.fetch_or(wanted, std::memory_order_acquire) & locked) == 0;
}

bool mutex::enlist(contender& who) noexcept {
  const steady_clock::time_point now = steady_clock::now();
  if (who.since == steady_clock::time_point()) who.since = now;
  who.starving = now - who.since >= starvation_limit;

  const lowlevel::spin_guard hold(lobby_.lock);
  std::uint32_t seen = state_.load(std::memory_order_relaxed);
  do {
    if ((seen & locked) == 0) return false;
  } while (!prodded_ && !state_.compare_exchange_weak(seen, locked | must_wake, std::memory_order_relaxed));
  if (who.lost) {
    lobby_.waiters.push_front(who);
  } else {
    lobby_.waiters.push_back(who);
  }
  return true;
}

void mutex::unlock_and_wake() noexcept {
  lowlevel::wake_list wakes;
  const lowlevel::spin_guard hold(lobby_.lock);
  contender* next = lobby_.waiters.claim_first(wakes);
  if (next != nullptr && next->starving) {
    next->mark(lowlevel::waiter::state::completed);
    return;
  }
  // Release: the next to barge in sees what this holder did.
  state_.store(0, std::memory_order_release);
  if (next == nullptr) return;
  prodded_ = next->on_duty = true;
  next->mark(lowlevel::waiter::state::prodded);
}

}  // namespace plait
