#include <plait/runtime/shield.hpp>
#include <plait/sync/condition_variable.hpp>

namespace plait {

/// Unlocks only once it is listed, so that no notification falls in between.
class condition_variable::notification : public lowlevel::operation<notification> {
 public:
  static constexpr wait_reason reason = wait_reason::event;
  notification(lowlevel::wait_queue& queue, mutex::guard& held) noexcept : queue_(&queue), held_(&held) {}

  static bool attempt() noexcept { return false; }
  bool enlist() noexcept {
    queue_->enlist_unless(*this, attempt);
    held_->unlock();
    return true;
  }
  void delist() noexcept { queue_->delist(*this); }
  static void take() noexcept {}

 private:
  lowlevel::wait_queue* queue_;
  mutex::guard* held_;
};

void condition_variable::require_lock(const mutex::guard& held) {
  if (!held) lowlevel::throw_misuse("a condition_variable's wait needs a guard that holds its lock");
}

task<> condition_variable::wait(mutex::guard& held) {
  require_lock(held);
  mutex& lock = *held.held_;
  bool notified = false;
  try {
    co_await notification(queue_, held);
    notified = true;
    held = co_await lock.lock();
  } catch (const cancelled&) {  // NOLINT(bugprone-empty-catch): thrown again below, once the lock is held
  }
  try {
    if (!held) held = co_await shield(lock.lock());
  } catch (const std::bad_alloc&) {
    held = lowlevel::wait_blocking(lock.lock());
  }
  if (!notified) co_await lowlevel::fail_with(std::make_exception_ptr(cancelled{}));
}

void condition_variable::notify_one() noexcept {
  lowlevel::wake_list wakes;
  const lowlevel::spin_guard guard(queue_.lock);
  queue_.waiters.wake_one(wakes);
}

void condition_variable::notify_all() noexcept {
  queue_.wake_all([] {});
}

}  // namespace plait
