#include <plait/asio/detail/activity.hpp>
#include <plait/runtime/blocking.hpp>

namespace plait::io_detail {

activity::share activity::enter() noexcept {
  std::size_t seen = state_.load(std::memory_order_relaxed);
  do {
    if ((seen & stopped) != 0) return {};
  } while (!state_.compare_exchange_weak(seen, seen + one_share, std::memory_order_relaxed));
  return share(*this);
}

void activity::leave() noexcept {
  // Acquire and release: stop() returns to destroy what every holder of a share has used.
  if (state_.fetch_sub(one_share, std::memory_order_acq_rel) != (one_share | stopped)) return;
  const std::scoped_lock guard(idle_mutex_);
  idle_ = true;
  became_idle_.notify_one();
}

void activity::stop() noexcept {
  if (state_.fetch_or(stopped, std::memory_order_acq_rel) == 0) return;
  {
    lowlevel::wake_list wakes;
    const lowlevel::spin_guard guard(lock_);
    waiters_.wake_all(wakes);
  }
  const blocking_region region;
  std::unique_lock guard(idle_mutex_);
  became_idle_.wait(guard, [this] { return idle_; });
}

bool activity::stop_operation::attempt() const noexcept {
  return (source_->state_.load(std::memory_order_relaxed) & stopped) != 0;
}

bool activity::stop_operation::enlist() noexcept {
  const lowlevel::spin_guard guard(source_->lock_);
  if (attempt()) return false;
  source_->waiters_.push_back(*this);
  return true;
}

void activity::stop_operation::delist() noexcept {
  const lowlevel::spin_guard guard(source_->lock_);
  source_->waiters_.withdraw(*this);
}

}  // namespace plait::io_detail
