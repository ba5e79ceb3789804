#include "structured/drain.hpp"

#include "scheduler/worker.hpp"
#include "task/tasks.hpp"

namespace plait::detail {

[[gnu::noinline]] bool drain_finishes_loop(task_record& owner, bool at_end) noexcept {
  if (current.self->shared().stage() != life_stage::draining) return false;
  task_record* task = &owner;
  while (task_record* parent = parent_of(*task)) {
    // Only a placement has a binding of its own. Any other group may have a deadline or a failure to pass on.
    if (binding_of(*task) == binding_of(*parent)) return false;
    task = parent;
  }
  return (task->status().fetch_or(at_end ? status::undrained : 0, std::memory_order_relaxed) & status::undrained) == 0;
}

}  // namespace plait::detail
