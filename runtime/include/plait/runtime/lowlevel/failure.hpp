// What a library can learn about a failure that is on its way through its users' code.
#pragma once

#include <plait/runtime/clock.hpp>
#include <plait/runtime/task_local.hpp>

#include <exception>
#include <system_error>

namespace plait::lowlevel {

/// For a destructor: whether it runs because of an exception or cancellation.
inline bool is_unwinding() noexcept {
  // A coroutine's parameters are destroyed after its exception has been caught, so the task's traits tell of those.
  constexpr std::uint8_t failing = detail::traits::failed | detail::traits::interrupted;
  const detail::task_record* task = detail::this_thread().task;
  return std::uncaught_exceptions() != 0 || (task != nullptr && (task->traits & failing) != 0);
}

/// Hears where the failures of a task, and of the tasks that it starts, come from. A `source` is any number that its
/// library uses for one stream or the like. Threads: those of all these tasks, at once.
class failure_observer {
 public:
  /// Makes an observer the running task's while it lives. The tasks that it starts meanwhile inherit the observer.
  class scope {
   public:
    explicit scope(std::shared_ptr<failure_observer> observer) : installed_(key, std::move(observer)) {}

   private:
    detail::local_override installed_;
  };

  failure_observer() noexcept = default;
  failure_observer(const failure_observer&) = delete;
  failure_observer& operator=(const failure_observer&) = delete;
  virtual ~failure_observer() = default;

  /// The running task's, or null.
  static failure_observer* current() noexcept {
    // NOLINTNEXTLINE(*-const-cast): `scope` was given a mutable one
    return static_cast<failure_observer*>(const_cast<void*>(detail::find_local(key)));
  }

  /// An operation on `source` has failed.
  virtual void on_error(std::uint64_t source, std::error_code error) noexcept = 0;
  /// A wait for `source` has been ended by something else: a timer, cancellation, or another case of a `select`.
  virtual void on_wait_abandoned(std::uint64_t source) noexcept = 0;

 private:
  static constexpr std::uint64_t key = UINT64_MAX;  // among the task-local values, whose keys count up from 1
};

}  // namespace plait::lowlevel
