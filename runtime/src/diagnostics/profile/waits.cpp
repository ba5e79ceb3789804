#include "diagnostics/profile/waits.hpp"

#include <plait/runtime/stats.hpp>

#include "diagnostics/snapshot.hpp"
#include "scheduler/scheduler.hpp"

#include <bit>

namespace plait::detail {
namespace {

class wait_counter {
 public:
  wait_counter(stack_table& table, nanos duration) noexcept : table_(table), duration_(duration) {}

  void count(task_tree tree) {
    glimpsed_group_ = nullptr;
    has_children_.assign(tree.size(), false);
    for (const task_sample& each : tree.subspan(1)) has_children_[each.parent] = true;
    for (std::size_t member = 0; member < tree.size(); ++member) {
      const task_sample& task = tree[member];
      const bool is_blocked = task.runs_on && task.runs_on->in_syscall;
      if (!is_blocked && (!task.waits_for || (task.waits_for == wait_reason::children && has_children_[member])))
        continue;
      stack_.frames.clear();
      stack_.task.clear();
      stack_.reason = is_blocked ? "blocking" : to_string(*task.waits_for);
      is_blocked ? add_blocked(task) : add_line_of_descent(tree, task);
      if (!stack_.frames.empty()) table_.count(stack_, {.waited = duration_});
    }
  }

 private:
  /// The coroutines that its thread has called since it resumed one are only on the native stack, and are left out.
  void add_blocked(const task_sample& task) {
    if (resumed_by_thread_.empty()) {
      thread_list().for_each([&](const watched_thread& each) {
        resumed_by_thread_[each.self->hold().thread_id()] = &static_cast<thread_state*>(each.context)->resumed;
      });
    }
    stack_.frames.push_back(stack_table::blocking_call);
    const copy_of<resumption> resumed(memory_, resumed_by_thread_[task.runs_on->thread]);
    if (!resumed) return;
    if (const auto own = last_await_in(memory_, resumed->as_frame())) table_.add_await(stack_, *own);
    glimpsed_group_ = nullptr;
    glimpse_.take(memory_, task.record, *resumed);
    table_.add_awaits(stack_, glimpse_);
    adopt_name(glimpse_.name());
  }

  void add_line_of_descent(task_tree tree, const task_sample& leaf) {
    for (const task_sample* task = &leaf;; task = &tree[task->parent]) {
      if (task->name) adopt_name(*task->name);
      if (!add_own_awaits(*task) || task->parent == task_sample::none) return;
      // The snapshot has the awaits and the name of the branch that such a parent is in, and not those at the fork.
      if ((tree[task->parent].record->status().load(std::memory_order_relaxed) & status::forks) != 0)
        return add_ancestors(task->record->link);
    }
  }

  bool add_own_awaits(const task_sample& task) {
    for (std::size_t at = 0; at < task.awaits.size(); ++at) {
      if (stack_.frames.size() == task_glimpse::most_awaits) {
        stack_.frames.push_back(stack_table::cut);
        return false;
      }
      table_.add_await(stack_, {task.code[at], std::bit_cast<std::uintptr_t>(task.awaits[at])});
    }
    return true;
  }

  void add_ancestors(const void* group) {
    if (std::exchange(glimpsed_group_, group) != group) glimpse_.take_ancestors(memory_, group);
    table_.add_awaits(stack_, glimpse_);
    adopt_name(glimpse_.name());
  }

  void adopt_name(std::string_view name) {
    if (stack_.task.empty()) stack_.task = task_glimpse::shortened(name);
  }

  stack_table& table_;
  nanos duration_;
  memory_reader memory_;
  profile_stack stack_;
  std::vector<bool> has_children_;
  task_glimpse glimpse_;
  const void* glimpsed_group_ = nullptr;  // whose ancestors that has: siblings follow each other, and share them
  std::map<pid_t, const resumption*> resumed_by_thread_;
};

}  // namespace

void sample_waits(stack_table& table, nanos duration) {
  wait_counter counter(table, duration);
  registration::for_each([&](scheduler& each) {
    // A snapshot could change the order of a simulation, whose time is not ours either.
    if (each.simulated() == nullptr) for_each_task_tree(each, [&](task_tree tree) { counter.count(tree); });
  });
}

}  // namespace plait::detail
