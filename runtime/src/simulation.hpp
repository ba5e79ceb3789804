// The clock and the choices of a simulated runtime. It has one processor and no monitor, so nothing that a task can
// observe depends on real time, and its worker may allocate inside the bracket.
#pragma once

#include <plait/runtime/lowlevel/spin_lock.hpp>
#include <plait/runtime/sleep.hpp>

#include "shared_queue.hpp"
#include "system.hpp"

#include <deque>
#include <map>

namespace plait::detail {

class simulation {
 public:
  simulation(std::uint64_t chosen_seed, bool shuffle) : seed(chosen_seed), state_(seed), shuffle_(shuffle) {}

  nanos now() const noexcept { return now_.load(std::memory_order_relaxed); }

  // Timers fire at their deadlines exactly, and those with one deadline in the order of their adding.
  void add(timer_waiter& timer) noexcept;
  void remove(timer_waiter& timer) noexcept;

  // For the holder of the processor.
  void admit(task_record& task) noexcept;
  /// Admits the tasks whose timers are due, moving the clock on first if nothing else can run.
  void pass_time() noexcept;
  /// Null if no task is runnable.
  task_record* pick() noexcept;
  /// The budget of awaits for the task just picked.
  int budget() noexcept;
  std::uint64_t random() noexcept;
  /// Whether it is time to look at real sockets.
  bool should_poll() const noexcept { return is_idle() || picks_at_this_time_ % 64 == 0; }

  const std::uint64_t seed;

 private:
  bool is_idle() const noexcept { return runnable_.empty() && unadmitted_.empty(); }
  /// Needs the lock. `max()` if there is no timer.
  steady_clock::time_point next_deadline() const noexcept;

  std::uint64_t state_;
  const bool shuffle_;
  std::atomic<nanos> now_{monotonic_now()};
  int picks_at_this_time_ = 0;
  std::deque<task_record*> runnable_;
  lowlevel::spin_lock timers_lock_;
  std::map<steady_clock::time_point, lowlevel::wait_list<timer_waiter>> timers_;
  // For what finds no memory in the two above. These tasks are not shuffled, and these timers are searched one by one.
  lowlevel::wait_list<timer_waiter> unfiled_;
  shared_queue unadmitted_;
};

}  // namespace plait::detail
