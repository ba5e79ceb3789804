#include "simulation/simulation.hpp"

namespace plait::detail {

std::uint64_t simulation::random() noexcept {
  // SplitMix64, written out because a seed must mean the same with every standard library.
  std::uint64_t bits = state_ += 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

void simulation::add(timer_waiter& timer) noexcept {
  const auto timers = timers_.lock();
  try {
    timers->filed[timer.deadline].push_back(timer);
    timer.slot = 0;
  } catch (const std::bad_alloc&) {
    timers->unfiled.push_back(timer);
    timer.slot = 1;
  }
}

void simulation::remove(timer_waiter& timer) noexcept {
  const auto timers = timers_.lock();
  if (timer.slot != 0) return static_cast<void>(timers->unfiled.withdraw(timer));
  const auto found = timers->filed.find(timer.deadline);
  if (found != timers->filed.end() && found->second.withdraw(timer) && found->second.empty())
    timers->filed.erase(found);
}

void simulation::admit(task_record& task) noexcept {
  if (!unadmitted_.empty()) return unadmitted_.push_back(runnable(task));
  try {
    runnable_.push_back(&task);
  } catch (const std::bad_alloc&) {
    unadmitted_.push_back(runnable(task));
  }
}

steady_clock::time_point simulation::timer_lists::next_deadline() const noexcept {
  steady_clock::time_point next = filed.empty() ? steady_clock::time_point::max() : filed.begin()->first;
  for (const timer_waiter* each = unfiled.front(); each != nullptr; each = unfiled.after(*each))
    next = std::min(next, each->deadline);
  return next;
}

void simulation::pass_time() noexcept {
  // Tasks that yield until a timer fires would otherwise stop the clock for ever.
  constexpr int picks_per_millisecond = 10'000;
  nanos time = now() + (picks_at_this_time_ >= picks_per_millisecond ? millisecond : 0);
  const auto timers = timers_.lock();
  while (!timers->filed.empty() || !timers->unfiled.empty()) {
    const steady_clock::time_point deadline = timers->next_deadline();
    const nanos due = deadline.time_since_epoch().count();
    if (due > time && !is_idle()) break;
    time = std::max(time, due);
    lowlevel::wake_list wakes;
    if (auto filed = timers->filed.extract(deadline)) filed.mapped().wake_all(wakes);
    for (timer_waiter* next = timers->unfiled.front(); next != nullptr;) {
      timer_waiter& timer = *std::exchange(next, timers->unfiled.after(*next));
      if (timer.deadline == deadline && timers->unfiled.claim(timer, wakes))
        timer.mark(lowlevel::waiter::state::completed);
    }
    while (task_record* task = wakes.pop()) admit(*task);
  }
  if (now_.exchange(time, std::memory_order_relaxed) != time) picks_at_this_time_ = 0;
}

task_record* simulation::pick() noexcept {
  if (is_idle()) return nullptr;
  ++picks_at_this_time_;
  if (runnable late; runnable_.empty()) return unadmitted_.pop({&late, 1}).front().task();
  if (shuffle_) std::swap(runnable_.front(), runnable_[random() % runnable_.size()]);
  task_record* task = runnable_.front();
  runnable_.pop_front();
  return task;
}

int simulation::budget() noexcept { return shuffle_ ? 1 << random() % 6 : full_budget; }

void simulation::admit_all(run_queue::owner local, global_queue& global) noexcept {
  runnable task;
  while ((task = local.pop(source::woken))) admit(*task.task());
  for (const task_class from : {task_class::woken, task_class::ordinary}) {
    while (!global.take(from, {&task, 1}).empty()) admit(*task.task());
  }
  while ((task = local.pop(source::ready))) admit(*task.task());
  while ((task = local.take_oldest_offer())) admit(*task.task());
  if (const runnable next = local.take_next()) admit(*next.task());
  if (!global.take(task_class::background, {&task, 1}).empty()) admit(*task.task());
  pass_time();
}

}  // namespace plait::detail
