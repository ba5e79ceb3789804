// A task that joins one which has not started takes it from the queue, and has it run in its own place. A tree of
// spawns is then walked depth first. Below its first levels, tasks put their spawns among the offers, where those stay
// until they are joined or stolen; in the other queues each would start in its turn, and begin another path down the
// tree.
#include <plait/runtime/spawn.hpp>

#include "scheduler/entries.hpp"

namespace plait::detail {
namespace {

bool take_back(task_record& task, bool from_offers) noexcept {
  const lease open = lease::outermost(current.self->hold());
  const held_processor home = open.get();
  if (!home) return false;
  const run_queue::owner queue = home.queue();
  const bool was_alone = queue.is_alone();
  if (!was_alone && !(home->queue().has_work() && queue.try_enter_owner_only())) return false;
  const auto is_wanted = [&](runnable each) { return each.task() == &task; };
  const bool found = (from_offers && queue.remove_recent(source::offers, is_wanted)) ||
                     queue.remove_recent(source::ready, is_wanted) || queue.remove_recent(source::woken, is_wanted);
  if (!was_alone) home->queue().share();
  return found;
}

}  // namespace

[[gnu::noinline]] bool join_waiter::start_in_place(std::coroutine_handle<> joiner) noexcept {
  task_record& self = *detail::current.task;
  task_record& job = *task_;
  const std::uint32_t own_status = self.status().load(std::memory_order_relaxed);
  // A task that has a reason has waited, and so has started. If one that forks has yielded, its runners read its
  // traits.
  constexpr std::uint32_t touched = status::reason_mask | status::forks | status::joined | status::taken | status::done;
  if ((job.status().load(std::memory_order_relaxed) & touched) != 0 || (own_status & status::bound) != 0 ||
      detail::current.yield_requested.load(std::memory_order_relaxed) ||
      detail::current.self->shared().simulated() != nullptr || !take_back(job, (own_status & status::in_tree) != 0)) {
    return false;
  }

  // Nothing can end the job meanwhile, so this needs no lock.
  const bool is_nested = (self.traits & traits::joined_unstarted) != 0;
  job.traits |= traits::joined_unstarted;
  const std::uint32_t marks = status::joined | (is_nested ? status::in_tree : 0);
  if ((job.status().fetch_or(marks, std::memory_order_acquire) & status::joined) != 0) [[unlikely]] {
    lowlevel::schedule(job, false);  // another joiner has come first
    return false;
  }
  job.link = static_cast<waiter*>(this);
  const lowlevel::ticket wait(self);
  bind(wait);
  mark(state::listed);
  self.resume = joiner;
  if (wait.park(wait_reason::join)) [[likely]] {
    detail::current.successor = &job;
    return true;
  }
  delist();
  lowlevel::schedule(job, false);
  return false;
}

}  // namespace plait::detail
