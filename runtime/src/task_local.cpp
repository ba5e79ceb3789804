#include <plait/runtime/task_local.hpp>

#include "tasks.hpp"

#include <vector>

namespace plait::detail {

/// A task's values, which never change. The set doubles as the extras of the tasks that need nothing else, so
/// inheriting it allocates nothing.
struct task_locals : task_extras {
  struct entry {
    std::uint64_t key;
    std::shared_ptr<const void> value;
  };

  std::vector<entry> entries;
  std::atomic<std::size_t> users{1};
};

namespace {

const task_locals* running_locals() noexcept {
  const task_record* task = this_thread().task;
  return task != nullptr && task->extras != nullptr ? task->extras->locals : nullptr;
}

}  // namespace

bool is_shared(const task_extras& extras) noexcept { return extras.locals == &extras; }

void drop_extras(task_extras& extras) noexcept {
  task_locals* locals = extras.locals;
  if (!is_shared(extras)) delete &extras;
  // Acquire and release: the last user destroys values that the others have read.
  if (locals != nullptr && locals->users.fetch_sub(1, std::memory_order_acq_rel) == 1) delete locals;
}

void share_locals(task_locals& locals, task_record& heir) noexcept {
  if (heir.extras == nullptr) {
    heir.extras = &locals;
  } else if (heir.extras->locals == nullptr) {
    heir.extras->locals = &locals;
  } else {
    return;
  }
  locals.users.fetch_add(1, std::memory_order_relaxed);
}

std::uint64_t new_local_key() noexcept {
  static constinit std::atomic<std::uint64_t> last{0};
  return last.fetch_add(1, std::memory_order_relaxed) + 1;
}

const void* find_local(std::uint64_t key) noexcept {
  if (const task_locals* locals = running_locals()) {
    for (const task_locals::entry& each : locals->entries) {
      if (each.key == key) return each.value.get();
    }
  }
  return nullptr;
}

child_record& make_child_with_local(std::uint64_t key, std::shared_ptr<const void> value, spawn_site site) {
  // A copy, not a link to the outer set: a chain of tasks that each replace a value must not keep all the old ones.
  auto made = std::make_unique<task_locals>();
  made->locals = made.get();
  made->entries.push_back({key, std::move(value)});
  if (const task_locals* outer = running_locals()) {
    for (const task_locals::entry& each : outer->entries) {
      if (each.key != key) made->entries.push_back(each);
    }
  }
  child_record& child = create_record<result_record<child_record, void>>(site, traits::lead);
  child.extras = made.release();
  return child;
}

}  // namespace plait::detail
