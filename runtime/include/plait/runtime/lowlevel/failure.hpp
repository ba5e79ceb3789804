// What a library can learn about a failure that is on its way through its users' code.
#pragma once

#include <plait/runtime/clock.hpp>
#include <plait/runtime/log.hpp>
#include <plait/runtime/task_local.hpp>

#include <atomic>
#include <exception>
#include <system_error>

namespace plait::detail {
/// The exception that ended `task`, or null. The task then counts as having returned.
std::exception_ptr take_error(task_record& task) noexcept;
}  // namespace plait::detail

namespace plait::lowlevel {

/// For a destructor: whether it runs because of an exception or cancellation.
bool is_unwinding() noexcept;

/// For the destructor of the callable that a group's child was spawned with, once that has been called: takes the
/// exception that ended the child, if any, which then reaches nobody else. It needs no coroutine to catch it.
inline std::exception_ptr take_child_failure() noexcept { return detail::take_error(*detail::this_thread().task); }

/// Hears where the failures of a task, and of the tasks that it starts, come from. A `source` is any number that its
/// library uses for one stream or the like. Threads: those of all these tasks, at once.
class failure_observer : detail::local_observer {
 public:
  /// Makes an observer the running task's while it lives. The tasks that it starts meanwhile inherit the observer.
  class scope {
   public:
    explicit scope(std::shared_ptr<failure_observer> observer)
        : installed_(key, as_local_observer(std::move(observer))) {}

   private:
    detail::local_override installed_;
  };

  failure_observer() noexcept = default;
  failure_observer(const failure_observer&) = delete;
  failure_observer& operator=(const failure_observer&) = delete;
  virtual ~failure_observer();

  /// The running task's, or null.
  static failure_observer* current() noexcept { return static_cast<failure_observer*>(local_observer::current()); }

  /// An operation on `source` has failed.
  virtual void on_error(std::uint64_t source, std::error_code error) noexcept = 0;
  /// A wait for `source` has been ended by something else: a timer, cancellation, or another case of a `select`.
  virtual void on_wait_abandoned(std::uint64_t source) noexcept = 0;
  /// A `timeout` has run out, and its work has ended.
  virtual void on_timeout(steady_clock::time_point deadline) noexcept = 0;

  /// `lowlevel::log_current_exception`, with the `task_local<std::string>` values that the exception was thrown under.
  void log_current_exception(std::string_view context) noexcept;

 private:
  struct unwound_values;

  static std::shared_ptr<local_observer> as_local_observer(std::shared_ptr<failure_observer> observer) noexcept {
    local_observer* const base = observer.get();
    return {std::move(observer), base};
  }

  void on_local_unwound(const std::exception_ptr& error, std::uint64_t local, const std::string& value) noexcept final;

  std::atomic<unwound_values*> unwound_{nullptr};  // created on demand, since a server has an observer for each client
};

/// Tells the running task's observer, if it has one.
[[gnu::cold]] inline void report_timeout(steady_clock::time_point deadline) noexcept {
  if (failure_observer* observer = failure_observer::current()) observer->on_timeout(deadline);
}

}  // namespace plait::lowlevel
