#include <plait/runtime/lowlevel/doorbell.hpp>

namespace plait::lowlevel {

bool doorbell::awaiter::await_suspend(std::coroutine_handle<> coroutine) const noexcept {
  constexpr int cost = 16;
  detail::thread_context& thread = detail::this_thread();
  const ticket wait(*thread.task);
  bool rung = false;
  {
    const spin_guard guard(bell_->lock_);
    rung = bell_->rung_;
    if (!rung) {
      bell_->waiter_.bind(wait);
      bell_->waiters_.push_back(bell_->waiter_);
    }
  }
  if (!rung) {
    thread.task->resume = coroutine;
    return wait.park(wait_reason::other, cancellable_);
  }
  thread.budget -= cost;
  if (thread.budget > 0 && !thread.interrupted.load(std::memory_order_relaxed)) return false;
  detail::requeue(coroutine);
  return true;
}

void doorbell::awaiter::await_resume() const noexcept {
  const spin_guard guard(bell_->lock_);  // also waits for whoever rang to leave
  bell_->waiters_.withdraw(bell_->waiter_);
}

}  // namespace plait::lowlevel
