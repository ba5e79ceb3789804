#include <plait/runtime/this_task.hpp>

#include "task/tasks.hpp"

namespace plait {
namespace detail {
namespace {

/// Advances when a task that some `name_shortcut` may lead past is given a name, which voids them all.
constinit std::atomic<std::uint64_t> naming_epoch{1};

/// `own_name`, as the children in `group` see it: the runners of a fork do not see what its owner's branch has set.
/// Needs the task's lock.
std::shared_ptr<const std::string> name_for(task_record& task, const lowlevel::children* group) noexcept {
  if (task.extras == nullptr) return nullptr;
  const task_extras& extras = *task.extras;
  const fork_join* fork = group != nullptr && extras.hidden ? open_fork_of(extras, *group) : nullptr;
  if (fork == nullptr || extras.depths.named < fork->depth()) return extras.name;
  const hidden_name* seen = extras.hidden.get();
  while (seen->depth >= fork->depth()) seen = seen->outer.get();
  return seen->name;
}

/// The name of the nearest named ancestor of the children in `first`. It leaves a shortcut in each group that it
/// passes, so that asking at every level of a deep tree takes time in proportion to the depth, and not to its square.
std::shared_ptr<const std::string> inherited_name(const lowlevel::children* first) noexcept {
  // Acquire: a name whose setting we count in is one that we see.
  const std::uint64_t epoch = naming_epoch.load(std::memory_order_acquire);
  const auto after = [epoch](const lowlevel::children& group) {
    return group.name_shortcut().epoch == epoch ? group.name_shortcut().to : group_of(group.parent());
  };
  std::shared_ptr<const std::string> name;
  const lowlevel::children* found = first;
  std::size_t steps = 0;
  for (; found != nullptr; ++steps) {
    const lowlevel::spin_guard guard(found->parent());
    name = name_for(found->parent(), found);
    if (name) break;
    found->name_shortcut().passed = true;
    found = after(*found);
  }
  // If a shortcut of our epoch leads past the name that we have found, the epoch ended before we found it.
  if (steps <= 2 || naming_epoch.load(std::memory_order_relaxed) != epoch) return name;
  for (const lowlevel::children* group = first; group != found;) {
    const lowlevel::spin_guard guard(group->parent());
    std::exchange(group, after(*group))->name_shortcut() = {found, epoch, true};
  }
  return name;
}

bool is_in_branch(task_record& task) noexcept {
  return (task.status().load(std::memory_order_relaxed) & status::forks) != 0 && task.extras->depths.present != 0;
}

}  // namespace
}  // namespace detail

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
  return name_for(task, nullptr);
}

std::string detail::name_of(task_record& task) {
  std::shared_ptr<const std::string> name = own_name(task);
  if (!name) name = inherited_name(group_of(task));
  return name ? *name : std::string();
}

void detail::drop_branch_name(task_record& owner) noexcept {
  task_extras& extras = *owner.extras;
  if (extras.depths.named != extras.depths.present) return;
  std::unique_ptr<hidden_name> earlier;
  {
    const lowlevel::spin_guard guard(owner);
    earlier = std::move(extras.hidden);
    extras.hidden = std::move(earlier->outer);
    extras.name.swap(earlier->name);
    extras.depths.named = earlier->depth;
  }
  note_name_end(owner);
}

[[gnu::noinline]] void this_task::set_name(std::string_view name) {
  detail::task_record* task = detail::current.task;
  if (task == nullptr) detail::throw_misuse("this_task::set_name was called outside a task");
  // The body of a scope or a timeout is the same task to its author.
  const lowlevel::children* group = nullptr;
  for (; (task->traits & detail::traits::body) != 0 && !detail::is_in_branch(*task); task = &group->parent())
    group = detail::group_of(*task);
  detail::note_name(*task, name);
  auto copy = std::make_shared<const std::string>(name);
  detail::task_extras& extras = own_extras(*task);
  auto hidden = extras.depths.named < extras.depths.present ? std::make_unique<detail::hidden_name>() : nullptr;
  const lowlevel::spin_guard guard(*task);
  extras.name.swap(copy);
  // Other than through a body, a task has no child that could see its new name.
  if (group != nullptr && std::exchange(group->name_shortcut().passed, false))
    detail::naming_epoch.fetch_add(1, std::memory_order_release);
  if (!hidden) return;
  *hidden = {std::move(copy), std::exchange(extras.depths.named, extras.depths.present), std::move(extras.hidden)};
  extras.hidden = std::move(hidden);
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
