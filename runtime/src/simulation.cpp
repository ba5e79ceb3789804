#include "simulation.hpp"

#include <plait/testing.hpp>

#include "scheduler.hpp"

#include <random>

namespace plait {
namespace detail {

std::uint64_t simulation::random() noexcept {
  // SplitMix64, written out because a seed must mean the same with every standard library.
  std::uint64_t bits = state_ += 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

void simulation::add(timer_waiter& timer) noexcept {
  const lowlevel::spin_guard guard(timers_lock_);
  try {
    timers_[timer.deadline].push_back(timer);
    timer.slot = 0;
  } catch (const std::bad_alloc&) {
    unfiled_.push_back(timer);
    timer.slot = 1;
  }
}

void simulation::remove(timer_waiter& timer) noexcept {
  const lowlevel::spin_guard guard(timers_lock_);
  if (timer.slot != 0) return static_cast<void>(unfiled_.withdraw(timer));
  const auto found = timers_.find(timer.deadline);
  if (found != timers_.end() && found->second.withdraw(timer) && found->second.empty()) timers_.erase(found);
}

void simulation::admit(task_record& task) noexcept {
  if (!unadmitted_.empty()) return unadmitted_.push(&task);
  try {
    runnable_.push_back(&task);
  } catch (const std::bad_alloc&) {
    unadmitted_.push(&task);
  }
}

steady_clock::time_point simulation::next_deadline() const noexcept {
  steady_clock::time_point next = timers_.empty() ? steady_clock::time_point::max() : timers_.begin()->first;
  for (const timer_waiter* each = unfiled_.front(); each != nullptr; each = unfiled_.after(*each))
    next = std::min(next, each->deadline);
  return next;
}

void simulation::pass_time() noexcept {
  // Tasks that yield until a timer fires would otherwise stop the clock for ever.
  constexpr int picks_per_millisecond = 10'000;
  nanos time = now() + (picks_at_this_time_ >= picks_per_millisecond ? millisecond : 0);
  const lowlevel::spin_guard guard(timers_lock_);
  while (!timers_.empty() || !unfiled_.empty()) {
    const steady_clock::time_point deadline = next_deadline();
    const nanos due = deadline.time_since_epoch().count();
    if (due > time && !is_idle()) break;
    time = std::max(time, due);
    lowlevel::wake_list wakes;
    if (auto filed = timers_.extract(deadline)) filed.mapped().wake_all(wakes);
    for (timer_waiter* next = unfiled_.front(); next != nullptr;) {
      timer_waiter& timer = *std::exchange(next, unfiled_.after(*next));
      if (timer.deadline == deadline && unfiled_.claim(timer, wakes)) timer.mark(lowlevel::waiter::state::completed);
    }
    while (task_record* task = wakes.pop()) admit(*task);
  }
  if (now_.exchange(time, std::memory_order_relaxed) != time) picks_at_this_time_ = 0;
}

task_record* simulation::pick() noexcept {
  if (is_idle()) return nullptr;
  ++picks_at_this_time_;
  if (runnable_.empty()) return unadmitted_.pop();
  if (shuffle_) std::swap(runnable_.front(), runnable_[random() % runnable_.size()]);
  task_record* task = runnable_.front();
  runnable_.pop_front();
  return task;
}

int simulation::budget() noexcept { return shuffle_ ? 1 << random() % 6 : full_budget; }

void worker::simulate(processor& home, simulation& world) noexcept {
  stop_searching();
  if (owner.room.poller() != nullptr && world.should_poll()) {
    lowlevel::wake_list wakes;
    poll(wakes);
    queue_woken(&home, wakes);
  }
  if (!home.calls.empty()) return perform(home.calls);
  if (!owner.stray_calls.empty()) return perform(owner.stray_calls);
  if (owner.hands.lend(*this, home, true)) return;

  while (task_record* task = home.ring.pop(false)) world.admit(*task);
  while (shared_queue* lane = owner.global.next_lane(home.lane)) world.admit(*lane->pop());
  while (task_record* task = home.forks.steal()) world.admit(*task);
  if (task_record* task = home.take_run_next(false)) world.admit(*task);
  if (task_record* task = take_backlog(home)) world.admit(*task);
  world.pass_time();

  task_record* task = world.pick();
  if (task == nullptr) return sleep(home);
  current.random = static_cast<std::uint32_t>(world.random()) | 1;
  execute(*task, world.budget());
}

}  // namespace detail

namespace {

detail::settings simulated_settings(const testing::conditions& given) {
  std::optional<std::uint64_t> seed = given.seed ? given.seed : detail::seed_from_environment();
  if (!seed) {
    seed = std::random_device()();
    lowlevel::log(lowlevel::log_level::info, "to replay this simulation, set PLAIT_SEED=" + std::to_string(*seed));
  }
  detail::settings chosen = detail::resolve({.procs = 1, .preemption = false});
  chosen.simulated = std::make_shared<detail::simulation>(*seed, given.shuffle);
  return chosen;
}

}  // namespace

testing::simulated_runtime::simulated_runtime(const conditions& given)
    : runtime(std::in_place, simulated_settings(given)) {}

std::uint64_t testing::simulated_runtime::seed() noexcept { return scheduler_of(*this).chosen.simulated->seed; }

}  // namespace plait
