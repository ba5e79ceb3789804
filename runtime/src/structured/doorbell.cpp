#include <plait/runtime/lowlevel/doorbell.hpp>

namespace plait::lowlevel {

bool doorbell::awaiter::await_suspend(task_coroutine coroutine) const noexcept {
  detail::task_record& task = *detail::this_thread().task;
  const ticket wait(task);
  bell_->waiter_.bind(wait);
  if (bell_->enlist(bell_->waiter_)) {
    task.resume = coroutine;
    return wait.park(wait_reason::other, cancellable_);
  }
  if (yield_if_due().await_ready()) return false;
  detail::requeue(coroutine);
  return true;
}

void doorbell::awaiter::await_resume() const noexcept {
  // Once listed, the lock is taken even if the wait is over, because whoever rang may still be leaving it.
  if (bell_->waiter_.current() != waiter::state::idle) bell_->delist(bell_->waiter_);
}

}  // namespace plait::lowlevel
