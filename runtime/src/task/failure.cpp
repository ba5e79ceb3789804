#include <plait/runtime/lowlevel/failure.hpp>

#include "task/tasks.hpp"

#include <mutex>
#include <span>
#include <vector>

namespace plait {

std::exception_ptr detail::take_error(task_record& task) noexcept {
  if ((task.traits & traits::failed) == 0) return nullptr;
  std::exception_ptr error = std::move(error_of(task));
  std::destroy_at(&error_of(task));
  task.traits &= static_cast<std::uint8_t>(~traits::failed);
  return error;
}

[[gnu::noinline]] bool lowlevel::is_unwinding() noexcept {
  // A coroutine's parameters are destroyed after its exception has been caught, so the task's traits tell of those.
  constexpr std::uint8_t failing = detail::traits::unwinding | detail::traits::failed | detail::traits::interrupted;
  const detail::thread_state& thread = detail::current;
  return std::uncaught_exceptions() > thread.outer_exceptions ||
         (thread.task != nullptr && (thread.task->traits & failing) != 0);
}

namespace lowlevel {
namespace {

using local_value = std::pair<std::uint64_t, std::shared_ptr<const std::string>>;

void log_with(std::span<const local_value> values, std::string_view context) noexcept {  // NOLINT(misc-no-recursion)
  if (values.empty()) return log_current_exception(context);
  std::optional<detail::local_override> outermost;
  try {
    outermost.emplace(values.back().first, values.back().second);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the log then lacks this value
  }
  log_with(values.first(values.size() - 1), context);
}

}  // namespace

struct failure_observer::unwound_values {
  std::mutex mutex;
  std::exception_ptr error;         // the latest to leave a `with`
  std::vector<local_value> values;  // of those that it has left, innermost first
};

failure_observer::~failure_observer() { delete unwound_.load(std::memory_order_relaxed); }

void failure_observer::log_current_exception(std::string_view context) noexcept {
  std::vector<local_value> values;
  if (unwound_values* unwound = unwound_.load(std::memory_order_acquire)) {
    const std::lock_guard guard(unwound->mutex);
    if (unwound->error == std::current_exception()) values.swap(unwound->values);
  }
  log_with(values, context);
}

void failure_observer::on_local_unwound(const std::exception_ptr& error, std::uint64_t local,
                                        const std::string& value) noexcept {
  try {
    // Acquire and release: whoever finds the values must see them constructed.
    unwound_values* unwound = unwound_.load(std::memory_order_acquire);
    if (unwound == nullptr) {
      auto made = std::make_unique<unwound_values>();
      if (unwound_.compare_exchange_strong(unwound, made.get(), std::memory_order_acq_rel)) unwound = made.release();
    }
    const std::lock_guard guard(unwound->mutex);
    if (std::exchange(unwound->error, error) != error) unwound->values.clear();
    unwound->values.emplace_back(local, std::make_shared<const std::string>(value));
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the log then lacks this value
  }
}

}  // namespace lowlevel
}  // namespace plait
