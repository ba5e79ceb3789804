// The clock and the choices of a simulated runtime. It has one processor and no monitor, so nothing that a task can
// observe depends on real time, and its worker may allocate while its lease is open.
#pragma once

#include <plait/runtime/lowlevel/spin_lock.hpp>
#include <plait/runtime/sleep.hpp>

#include "config/settings.hpp"
#include "queue/global_queue.hpp"
#include "queue/run_queue.hpp"

#include <deque>
#include <map>

namespace plait::detail {

class simulation {
 public:
  explicit simulation(simulation_settings chosen) : state_(chosen.seed), shuffle_(chosen.shuffle) {}

  nanos now() const noexcept { return now_.load(std::memory_order_relaxed); }

  // Timers fire at their deadlines exactly, and those with one deadline in the order of their adding.
  void add(timer_waiter& timer) noexcept;
  void remove(timer_waiter& timer) noexcept;

  // For the holder of the processor.
  /// Takes over every queued task, and those whose timers are due. If none can run, it moves the clock on first.
  void admit_all(run_queue::owner local, global_queue& global) noexcept;
  /// Null if no task is runnable.
  task_record* pick() noexcept;
  /// The budget of awaits for the task just picked.
  int budget() noexcept;
  std::uint64_t random() noexcept;
  /// Whether it is time to look at real sockets.
  bool should_poll() const noexcept { return is_idle() || picks_at_this_time_ % 64 == 0; }

 private:
  struct timer_lists {
    /// `max()` if there is no timer.
    steady_clock::time_point next_deadline() const noexcept;

    std::map<steady_clock::time_point, lowlevel::wait_list<timer_waiter>> filed;
    lowlevel::wait_list<timer_waiter> unfiled;  // those that found no memory there
  };

  bool is_idle() const noexcept { return runnable_.empty() && unadmitted_.empty(); }
  void admit(task_record& task) noexcept;
  void pass_time() noexcept;

  std::uint64_t state_;
  const bool shuffle_;
  std::atomic<nanos> now_{monotonic_now()};
  int picks_at_this_time_ = 0;
  std::deque<task_record*> runnable_;
  task_list unadmitted_;  // those that found no memory there, and are not shuffled
  guarded<timer_lists> timers_;
};

}  // namespace plait::detail
