// What a task learns from the groups that enclose it. Each of those, and its parent, outlives the task.
#include <plait/runtime/this_task.hpp>

#include "scheduler/scheduler.hpp"
#include "task/tasks.hpp"

#include <algorithm>
#include <array>

namespace plait {

cancel_cause detail::cause_of_cancellation(task_record& task, std::uint64_t fork) noexcept {
  // Relaxed: each cause was stored before the status that says that the task is cancelled.
  for (task_record* each = &task;; each = parent_of(*each), fork = task_extras::not_cancelled - 1) {
    const bool forks = (each->status().load(std::memory_order_relaxed) & status::forks) != 0;
    if (forks && each->extras->failed_from.load(std::memory_order_relaxed) <= fork) return cancel_cause::failed_sibling;
    if (group_of(*each) == nullptr) break;
    const cancel_cause cause = static_cast<child_record*>(each)->cause.load(std::memory_order_relaxed);
    if (cause != cancel_cause::none) return cause;  // or else it started cancelled, because its parent was
  }
  const bool stopping = registration::find(task.runtime_id().load(std::memory_order_relaxed)).stopping();
  return stopping ? cancel_cause::shutdown : cancel_cause::request;
}

[[gnu::noinline]] cancel_cause this_task::cancel_cause() noexcept {
  return is_cancelled() ? detail::cause_of_cancellation(*detail::current.task) : plait::cancel_cause::none;
}

[[gnu::noinline]] std::optional<steady_clock::time_point> this_task::deadline() noexcept {
  constexpr auto never = steady_clock::time_point::max();
  steady_clock::time_point earliest = never;
  bool is_beside = false;  // a branch that `each` is running itself, whose shield is not ours
  for (detail::task_record* each = detail::current.task; each != nullptr; each = detail::parent_of(*each)) {
    if (!is_beside && (each->status().load(std::memory_order_relaxed) & detail::status::shielded) != 0) break;
    if (const lowlevel::children* group = detail::group_of(*each)) {
      earliest = std::min(earliest, group->deadline());
      is_beside = group->runs_beside_parent();
    }
  }
  return earliest != never ? std::optional(earliest) : std::nullopt;
}

std::string_view to_string(cancel_cause cause) noexcept {
  constexpr std::array names{"none", "deadline", "failed_sibling", "request", "shutdown"};
  const auto index = static_cast<std::size_t>(cause);
  return index < names.size() ? names[index] : "unknown";
}

}  // namespace plait
