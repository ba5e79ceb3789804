// A worker, Go's M: a thread that runs tasks while it holds a processor.
#pragma once

#include "scheduler/picker.hpp"
#include "task/current.hpp"

namespace plait::detail {

class binding_queue;

/// What a worker knows of the marked blocking call that it is in.
struct marked_call {
  nanos began = 0;          // zero unless it is being timed
  std::uint64_t epoch = 0;  // changes when a task suspends inside one, which ends the mark
};

/// What the timer signal's handler knows of the running task.
struct tick_history {
  const processor* on = nullptr;
  std::uint32_t switch_count = 0;
  nanos ran = 0;
  nanos keeps_cpu_until = 0;
};

/// All but `shared` and `hold` is for its own thread. Workers are reused, and live as long as their runtime.
class worker {
 public:
  explicit worker(scheduler& shared) noexcept : shared_(shared), holder_(shared.config().preemption) {}

  scheduler& shared() const noexcept { return shared_; }
  holder& hold() noexcept { return holder_; }

  /// Makes the calling thread this worker, until `detach`.
  void attach() noexcept;
  void detach() noexcept;
  /// Runs tasks. It returns when the runtime has dismissed its workers, or when this one has long been a spare.
  void run() noexcept;

  // For code inside a task.

  /// Gives up the processor before a wait that is known to be long.
  void release_processor() noexcept;
  /// Waits until it has a processor, or is let run without one.
  void regain_processor() noexcept;
  /// Whether the thread may be stopped where it is.
  bool can_stop() const noexcept {
    return current.locks.load(std::memory_order_relaxed) == 0 && holder_.lease_is_closed() && !holder_.in_marked_call();
  }
  /// For a task that has spawned many: is preempted, if that lets them start.
  void make_room() noexcept;
  /// As `regain_processor`, for a task that computes and so counts as preempted.
  void stop_computing() noexcept;
  /// The same for a thread that is among the stopped ones already.
  void wait_for_processor() noexcept;

  /// Sets the precise timer's period for the present load, if that timer runs.
  void adjust_tick_period(nanos now) noexcept;

  marked_call& call() noexcept { return call_; }
  tick_history& ticks() noexcept { return ticks_; }

  /// Null unless it runs only the tasks of this queue, which are pinned to it.
  binding_queue* pinned_to() const noexcept { return pinned_to_; }
  void pin_to(binding_queue* queue) noexcept { pinned_to_ = queue; }
  /// Whether the running task was just taken from the background queue.
  bool runs_background(const task_record& task) noexcept { return std::exchange(background_task_, nullptr) == &task; }

 private:
  void run_next(held_processor home) noexcept;
  void find_work(held_processor home) noexcept;
  void maintain(held_processor home) noexcept;
  void execute(runnable first, int budget = full_budget) noexcept;
  held_processor end_run() noexcept;
  void recover() noexcept;
  void make_calls(held_processor home) noexcept;
  void run_background(held_processor home) noexcept;
  void run_pinned() noexcept;
  void run_simulated(held_processor home, simulation& world) noexcept;

  bool start_searching() noexcept;
  void stop_searching() noexcept;
  void sleep() noexcept;

  scheduler& shared_;
  bool searching_ = false;
  binding_queue* pinned_to_ = nullptr;
  const task_record* background_task_ = nullptr;
  marked_call call_;
  tick_history ticks_;
  holder holder_;
};

}  // namespace plait::detail
