// Finds the tasks of a running runtime, without stopping it. Root tasks come from the pool of records, and children
// from the groups that their parents wait for or have forked.
//
// A waiting task's frames are read while the snapshot *borrows* it: it clears the `parked` bit, and leaves the wait
// open. To a waker that looks like a task which has not parked yet, so it claims the wait and queues nothing. The
// snapshot then parks the task again or, if the wait has ended meanwhile, queues it.
#pragma once

#include <plait/runtime/log.hpp>

#include "diagnostics/thread_list.hpp"

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

namespace plait::detail {

class fork_join;

struct task_sample {
  static constexpr std::size_t none = SIZE_MAX;

  task_record* record = nullptr;  // a reference keeps it during the visit
  std::size_t parent = none;      // positions in the tree
  std::size_t body = none;
  bool is_body = false;
  bool held = false;  // back, by its scope's limit
  bool cancelled = false;
  std::optional<wait_reason> waits_for;
  std::optional<thread_sample> runs_on;
  std::shared_ptr<const std::string> name;   // its own
  std::vector<std::source_location> awaits;  // of a task that waits, innermost first
  std::vector<std::uintptr_t> code;          // the address of the coroutine that each of those is in
  std::int64_t waits_since = 0;              // of such a task, by the wait clock
  std::string locals;                        // of such a task: see `shown_locals`
};

/// A root task and its descendants, each after its parent.
using task_tree = std::span<const task_sample>;

void for_each_task_tree(scheduler& owner, const std::function<void(task_tree)>& visit);

/// Keeps every snapshot from starting, since a borrowed task seems to be runnable.
[[nodiscard]] std::unique_lock<std::recursive_mutex> exclude_snapshots();

/// Gives up a reference, with `exclude_snapshots` held. If it is the last, the destructors of the task's result and
/// values run in a job, and not on the observer's thread, unless the runtime is stopping or has no memory for one.
void release_on_worker(scheduler& owner, task_record& task) noexcept;

/// The position of the task that its author takes `member` to be: itself, unless it runs in its parent's place.
std::size_t principal_of(task_tree tree, std::size_t member) noexcept;

/// The base of a fork that knows the coroutine which awaits it. It reads nothing.
const awaiting_step& awaiter_in(const fork_join& fork) noexcept;

/// `task "name" spawned at file:line`.
std::string describe_task(task_tree tree, std::size_t member);

/// The text of `runtime::dump`.
std::string dump_tasks(scheduler& owner);

/// Logs it a line at a time, under a heading.
void log_dump(scheduler& owner, lowlevel::log_level level, std::string_view heading);

}  // namespace plait::detail
