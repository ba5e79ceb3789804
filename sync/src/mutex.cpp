#include <plait/sync/mutex.hpp>

namespace plait {
namespace {

constexpr std::chrono::milliseconds starvation_limit{1};

}  // namespace

bool mutex::compete(lock_waiter& who) noexcept {
  who.notified = false;
  who.lost = true;
  const lowlevel::biased_guard hold(lock_);
  notified_ = false;
  return !std::exchange(locked_, true);
}

bool mutex::enlist(lock_waiter& who) noexcept {
  const steady_clock::time_point now = steady_clock::now();
  if (who.since == steady_clock::time_point()) who.since = now;
  who.starving = now - who.since >= starvation_limit;

  const lowlevel::biased_guard hold(lock_);
  if (!locked_) return false;
  if (who.lost) {
    waiters_.push_front(who);
  } else {
    waiters_.push_back(who);
  }
  return true;
}

void mutex::delist(lock_waiter& who) noexcept {
  const lowlevel::biased_guard hold(lock_);
  waiters_.withdraw(who);
}

void mutex::unlock_and_wake() noexcept {
  lowlevel::wake_list wakes;
  const lowlevel::biased_guard hold(lock_);
  lock_waiter* next = waiters_.claim_first(wakes);
  if (next != nullptr && next->starving) {
    next->mark(lowlevel::waiter::state::completed);
    return;
  }
  locked_ = false;
  if (next == nullptr) return;
  notified_ = next->notified = true;
  next->mark(lowlevel::waiter::state::notified);
}

}  // namespace plait
