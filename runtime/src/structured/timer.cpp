// Each waiter sleeps until the deadline that it saw, and then looks again. So only a move to an earlier time wakes it.
#include <plait/runtime/timer.hpp>

namespace plait {

void timer::reset_at(steady_clock::time_point when) noexcept {
  lowlevel::wake_list wakes;
  const lowlevel::spin_guard guard(queue_.lock);
  if (when < std::exchange(deadline_, when)) queue_.waiters.wake_all(wakes, lowlevel::waiter::state::idle);
}

steady_clock::time_point timer::deadline() const noexcept {
  const lowlevel::spin_guard guard(queue_.lock);
  return deadline_;
}

bool timer::wait_operation::begin_wait(lowlevel::ticket wait) noexcept {
  // Listed before the deadline is read, so that no move falls between the two.
  change_.bind(wait);
  owner_->queue_.enlist_unless(change_, [] { return false; });
  sleep_operation& alarm = alarm_.emplace(owner_->deadline(), steady_clock::now());
  return !alarm.attempt() && alarm.begin_wait(wait);
}

bool timer::wait_operation::end_wait() noexcept {
  if (alarm_) alarm_->end_wait();
  if (change_.current() == lowlevel::waiter::state::listed) owner_->queue_.delist(change_);
  return due_;
}

void timer::wait_operation::restart() {
  if (change_.current() == lowlevel::waiter::state::listed)
    lowlevel::throw_misuse("another task is still waiting for this operation");
  due_ = false;
}

}  // namespace plait
