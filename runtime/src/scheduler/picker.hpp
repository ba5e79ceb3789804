// Takes a processor's next task, and does its maintenance. policy/pick.hpp has the order.
#pragma once

#include "scheduler/enqueuer.hpp"

namespace plait::detail {

/// For the holder, between tasks.
class picker {
 public:
  picker(scheduler& shared, held_processor home) noexcept : shared_(shared), home_(home) {}

  /// For a thread that has just got the processor.
  void start() const noexcept;

  /// Counts a task switch. True if the round is over.
  bool needs_maintenance() const noexcept {
    return --home_.state().until_maintenance < 0 || home_.maintenance_is_requested();
  }
  /// Sees to all that a full queue would starve, and begins the next round.
  void maintain(nanos now) const noexcept;

  /// The next task of the present chain, or else of the queue that it is serving. Empty if that has none.
  runnable take() const noexcept {
    const run_queue::owner queue = home_.queue();
    switch_state& state = home_.state();
    if (const runnable task = queue.take_next()) return task;
    if (state.serving == source::ready && !state.has_offered) [[likely]]
      return begin_chain(source::ready);
    return take_elsewhere();
  }

  /// Chooses what to do. If that is a queue, `take` serves it from now on.
  pick choose_again() const noexcept;

  /// If the task has not started and its submission is closed, puts it back with those that follow it here.
  bool hold_back(runnable task) const noexcept {
    return is_submission(task.submission()) && shared_.global().any_is_closed() && hold_back_if_closed(task);
  }

  /// Collects events without blocking, unless a sleeping worker is there to get them. True if it queued a task.
  bool poll() const noexcept;

  /// Queues what timers or sockets have woken. True if there was any.
  bool queue_woken(lowlevel::wake_list& wakes) const noexcept;

 private:
  runnable begin_chain(source from) const noexcept {
    const run_queue::owner queue = home_.queue();
    const runnable task = queue.pop(from);
    if (!task) return {};
    home_.state().chain_source = from;
    home_.state().chain_is_new = true;
    // Another core may have created the tasks behind it, or have fetched their lines along with those of its own.
    if (from != source::offers) prefetch_to_write(queue.peek(from, 8).task(), 64);
    return task;
  }
  runnable take_elsewhere() const noexcept;
  bool hold_back_if_closed(runnable task) const noexcept;
  bool should_poll(nanos now, bool overdue) const noexcept;
  void end_chain_if_long(nanos now, nanos round_began) const noexcept;
  void free_buried_offer(nanos now) const noexcept;
  void refill(task_class from) const noexcept;
  bool has_row_of_jobs() const noexcept;
  bool queue_spans_classes() const noexcept;
  bool ordinary_work_waits() const noexcept;

  scheduler& shared_;
  held_processor home_;
};

/// Takes the next of the woken tasks that belongs to `shared`, and passes the others to their own runtimes. Null if
/// there is none left.
task_record* take_woken(const scheduler& shared, lowlevel::wake_list& wakes) noexcept;

}  // namespace plait::detail
