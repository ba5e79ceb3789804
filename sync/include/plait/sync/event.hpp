#pragma once

#include <plait/runtime/lowlevel/condition_operation.hpp>

namespace plait {

/// A flag that tasks can wait for. Every member may be called from any thread, and the last waiter may destroy the
/// event as soon as it sees it set.
class event {
 public:
  using wait_operation = lowlevel::condition_wait<lowlevel::event_flag>;

  /// Releases every waiter, and all that come later.
  void set() noexcept { flag_.set(); }

  /// Makes later waits wait again. Those that `set` released stay released.
  void reset() noexcept { flag_.reset(); }

  bool is_set() const noexcept { return flag_.is_ready(); }

  /// Waits until the event is set. Cancelled: ends at once.
  wait_operation wait() const noexcept PLAIT_LIFETIMEBOUND { return wait_operation(flag_); }

  /// The same for a thread, or for plain code in a task.
  void blocking_wait() const { lowlevel::wait_blocking(wait()); }

 private:
  lowlevel::event_flag flag_;
};

}  // namespace plait
