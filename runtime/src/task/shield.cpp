// While `status::shielded` is set, the task's cancellation is kept in `status::cancel_pending`, where no wait looks.
// Each move between the two bits is one compare-and-swap, as is cancel(), so none is lost or delivered inside the
// shield.
#include <plait/runtime/shield.hpp>
#include <plait/runtime/spawn.hpp>

#include "task/tasks.hpp"

namespace plait::detail {
namespace {

/// Sets `status::shielded` or clears it, and moves the bit `from` to `to`.
void switch_shield(task_record& task, std::uint32_t shielded, std::uint32_t from, std::uint32_t to) noexcept {
  std::uint32_t seen = task.status().load(std::memory_order_relaxed);
  // Relaxed: as a read-modify-write, it passes on what cancel() released to whoever acquires the bit.
  while (!task.status().compare_exchange_weak(
      seen, (seen & ~(status::shielded | from)) | shielded | ((seen & from) != 0 ? to : 0),
      std::memory_order_relaxed)) {
  }
}

}  // namespace

[[gnu::noinline]] bool raise_shield() noexcept {
  task_record& task = *current.task;
  if ((task.status().load(std::memory_order_relaxed) & status::shielded) != 0) return false;
  switch_shield(task, status::shielded, status::cancelled, status::cancel_pending);
  return true;
}

[[gnu::noinline]] void lower_shield() noexcept {
  switch_shield(*current.task, 0, status::cancel_pending, status::cancelled);
}

void cancel_through_shield(task_record& task) noexcept {
  switch_shield(task, 0, status::cancel_pending, 0);
  cancel(task);
}

std::exception_ptr shielded_failure(std::exception_ptr error) {
  if (!is_cancellation(error)) return error;
  return std::make_exception_ptr(
      std::system_error(std::make_error_code(std::errc::operation_canceled), "shielded work was cancelled"));
}

[[gnu::noinline]] std::exception_ptr failure_of_finally(std::exception_ptr earlier, std::exception_ptr of_cleanup) {
  if (!earlier || is_cancellation(earlier)) return of_cleanup;
  log_lost_exception(current.task, of_cleanup, "the clean-up of finally failed too");
  return earlier;
}

}  // namespace plait::detail
