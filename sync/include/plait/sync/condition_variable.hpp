#pragma once

#include <plait/runtime/lowlevel/condition_operation.hpp>
#include <plait/sync/mutex.hpp>

namespace plait {

/// Lets tasks wait for a change to what a `mutex` protects. The notifying members may be called from any thread.
class condition_variable {
 public:
  /// Unlocks `held`, waits for a notification, and locks it again. There are no spurious wake-ups. Throws
  /// `std::logic_error` if `held` holds no lock.
  /// Cancelled or timed out: no notification was used up, and `held` is locked again before the exception leaves.
  task<> wait(mutex::guard& held);

  /// Waits until `ready()`, which is called with the lock held.
  template <std::predicate Predicate>
  task<> wait(mutex::guard& held, Predicate ready) {
    require_lock(held);
    while (!ready()) co_await wait(held);
  }

  /// Wakes the task that has waited longest, if any.
  void notify_one() noexcept;
  void notify_all() noexcept;

 private:
  class notification;
  static void require_lock(const mutex::guard& held);

  lowlevel::wait_queue queue_;
};

}  // namespace plait
