#include <plait/runtime/task_local.hpp>

#include "task/task_locals.hpp"

#include <algorithm>
#include <iomanip>
#include <sstream>

namespace plait::detail {
namespace {

const task_locals* running_locals() noexcept {
  const task_record* task = this_thread().task;
  return task != nullptr && task->extras != nullptr ? task->extras->locals : nullptr;
}

/// Takes over a reference to `locals`, which may be null, and returns one to the values that the running task had.
task_locals* exchange_locals(task_locals* locals) noexcept {
  task_record& task = *this_thread().task;
  if (task.extras != nullptr && !is_shared(*task.extras)) return std::exchange(task.extras->locals, locals);
  const lowlevel::spin_guard guard(task);  // a dump may be looking for its name
  return static_cast<task_locals*>(std::exchange(task.extras, locals));
}

}  // namespace

bool is_shared(const task_extras& extras) noexcept { return extras.locals == &extras; }

void drop_extras(task_extras& extras) noexcept {
  task_locals* locals = extras.locals;
  if (!is_shared(extras)) delete &extras;
  if (locals == nullptr) return;
  // Acquire and release: the last user destroys values that the others have read. Only a user adds another.
  if (locals->users.load(std::memory_order_acquire) == 1 || locals->users.fetch_sub(1, std::memory_order_acq_rel) == 1)
    delete locals;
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
    if (locals->newest.key == key) return locals->newest.value.get();
    for (const task_locals::entry& each : locals->older) {
      if (each.key == key) return each.value.get();
    }
  }
  return nullptr;
}

std::string quote_local(std::string_view name, std::string_view text) {
  std::ostringstream field;
  field << name << '=' << std::quoted(text);
  return std::move(field).str();
}

std::string shown_locals(task_record& task) {
  const task_locals* locals = nullptr;
  {
    const lowlevel::spin_guard guard(task);  // a child that runs in its place may be naming it
    if (task.extras != nullptr) locals = task.extras->locals;
  }
  if (locals == nullptr) return {};
  std::vector<std::string_view> texts;
  if (locals->newest.shown != nullptr) texts.emplace_back(*locals->newest.shown);
  for (const task_locals::entry& each : locals->older) {
    if (each.shown != nullptr) texts.emplace_back(*each.shown);
  }
  std::ranges::sort(texts);
  std::string all;
  for (const std::string_view each : texts) all.append(" ").append(each);
  return all;
}

local_override::local_override(std::uint64_t key, std::shared_ptr<const void> value, const std::string* shown) {
  // A copy, not a link to the outer set: a chain of tasks that each replace a value must not keep all the old ones.
  auto made = std::make_unique<task_locals>();
  made->locals = made.get();
  made->newest = {key, std::move(value), shown};
  if (const task_locals* outer = running_locals()) {
    if (outer->newest.key != key) made->older.push_back(outer->newest);
    for (const task_locals::entry& each : outer->older) {
      if (each.key != key) made->older.push_back(each);
    }
  }
  outer_ = exchange_locals(made.release());
}

local_override::~local_override() { drop_extras(*exchange_locals(outer_)); }

}  // namespace plait::detail
