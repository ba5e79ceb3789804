// What a library can learn about a failure that is on its way through its users' code.
#pragma once

#include <plait/runtime/clock.hpp>
#include <plait/runtime/log.hpp>
#include <plait/runtime/task_local.hpp>

#include <exception>
#include <mutex>
#include <span>
#include <system_error>
#include <vector>

namespace plait::lowlevel {

/// For a destructor: whether it runs because of an exception or cancellation.
inline bool is_unwinding() noexcept {
  // A coroutine's parameters are destroyed after its exception has been caught, so the task's traits tell of those.
  constexpr std::uint8_t failing = detail::traits::unwinding | detail::traits::failed | detail::traits::interrupted;
  const detail::task_record* task = detail::this_thread().task;
  return std::uncaught_exceptions() != 0 || (task != nullptr && (task->traits & failing) != 0);
}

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
  virtual ~failure_observer() = default;

  /// The running task's, or null.
  static failure_observer* current() noexcept { return static_cast<failure_observer*>(local_observer::current()); }

  /// An operation on `source` has failed.
  virtual void on_error(std::uint64_t source, std::error_code error) noexcept = 0;
  /// A wait for `source` has been ended by something else: a timer, cancellation, or another case of a `select`.
  virtual void on_wait_abandoned(std::uint64_t source) noexcept = 0;
  /// A `timeout` has run out, and its work has ended.
  virtual void on_timeout(steady_clock::time_point deadline) noexcept = 0;

  /// `lowlevel::log_current_exception`, with the `task_local<std::string>` values that the exception was thrown under.
  void log_current_exception(std::string_view context) noexcept {
    std::unique_lock guard(mutex_);
    const std::vector<local_value> values =
        error_ == std::current_exception() ? std::move(values_) : std::vector<local_value>();
    guard.unlock();
    log_with(values, context);
  }

 private:
  using local_value = std::pair<std::uint64_t, std::shared_ptr<const std::string>>;

  static std::shared_ptr<local_observer> as_local_observer(std::shared_ptr<failure_observer> observer) noexcept {
    local_observer* const base = observer.get();
    return {std::move(observer), base};
  }

  void on_local_unwound(const std::exception_ptr& error, std::uint64_t local, const std::string& value) noexcept final {
    const std::lock_guard guard(mutex_);
    if (std::exchange(error_, error) != error) values_.clear();
    try {
      values_.emplace_back(local, std::make_shared<const std::string>(value));
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the log then lacks this value
    }
  }

  static void log_with(std::span<const local_value> values,
                       std::string_view context) noexcept {  // NOLINT(misc-no-recursion)
    if (values.empty()) return lowlevel::log_current_exception(context);
    std::optional<detail::local_override> outermost;
    try {
      outermost.emplace(values.back().first, values.back().second);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): likewise
    }
    log_with(values.first(values.size() - 1), context);
  }

  std::mutex mutex_;
  std::exception_ptr error_;         // the latest to leave a `with`
  std::vector<local_value> values_;  // of those that it has left, innermost first
};

/// Tells the running task's observer, if it has one.
[[gnu::cold]] inline void report_timeout(steady_clock::time_point deadline) noexcept {
  if (failure_observer* observer = failure_observer::current()) observer->on_timeout(deadline);
}

}  // namespace plait::lowlevel
