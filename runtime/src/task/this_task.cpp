#include <plait/runtime/this_task.hpp>

#include "task/tasks.hpp"

namespace plait {

detail::task_extras& detail::own_extras(task_record& task) {
  {
    const lowlevel::spin_guard guard(task);
    if (task.extras != nullptr && !is_shared(*task.extras)) return *task.extras;
  }
  auto made = std::make_unique<detail::task_extras>();
  const lowlevel::spin_guard guard(task);
  if (task.extras == nullptr || is_shared(*task.extras)) {
    made->locals = task.extras != nullptr ? task.extras->locals : nullptr;
    task.extras = made.release();
  }
  return *task.extras;
}

std::shared_ptr<const std::string> detail::own_name(task_record& task) noexcept {
  const lowlevel::spin_guard guard(task);
  return task.extras != nullptr ? task.extras->name : nullptr;
}

std::string detail::name_of(task_record& task) {
  for (task_record* each = &task; each != nullptr; each = parent_of(*each)) {
    if (const auto name = own_name(*each)) return *name;
  }
  return {};
}

[[gnu::noinline]] void this_task::set_name(std::string_view name) {
  detail::task_record* task = detail::current.task;
  if (task == nullptr) detail::throw_misuse("this_task::set_name was called outside a task");
  // The body of a scope or a timeout is the same task to its author.
  while ((task->traits & detail::traits::body) != 0) task = detail::parent_of(*task);
  detail::note_name(*task, name);
  auto copy = std::make_shared<const std::string>(name);
  detail::task_extras& extras = own_extras(*task);
  const lowlevel::spin_guard guard(*task);
  extras.name.swap(copy);
}

[[gnu::noinline]] std::string this_task::name() {
  return detail::current.task != nullptr ? detail::name_of(*detail::current.task) : std::string();
}

[[gnu::noinline]] bool this_task::is_cancelled() noexcept {
  return detail::current.task != nullptr && detail::current.task->is_cancelled();
}

[[gnu::noinline]] std::stop_token this_task::stop_token() {
  detail::task_record* task = detail::current.task;
  if (task == nullptr || (task->status().load(std::memory_order_relaxed) & detail::status::shielded) != 0) return {};
  std::stop_source& source = own_extras(*task).stop;
  if (!source.stop_possible()) {
    source = std::stop_source();
    // Either cancel() sees this bit, or we see its own.
    const std::uint32_t seen = task->status().fetch_or(detail::status::stoppable, std::memory_order_acq_rel);
    if ((seen & detail::status::cancelled) != 0) source.request_stop();
  }
  return source.get_token();
}

}  // namespace plait
