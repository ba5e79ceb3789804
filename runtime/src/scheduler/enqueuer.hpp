// Which queue a task goes to, for a thread that holds a processor. None of this wakes a searcher for the task itself.
#pragma once

#include "scheduler/scheduler.hpp"

namespace plait::detail {

class enqueuer {
 public:
  enqueuer(scheduler& shared, held_processor home) noexcept : shared_(shared), home_(home) {}

  /// Behind the processor's other tasks.
  void push_ready(runnable task) const noexcept { push(source::ready, task); }

  /// The same, and behind the woken tasks too, even if ordinary work has its turn.
  void push_yielded(runnable task) const noexcept {
    if (home_->queue().has(source::woken) && !home_.state().yielded_at) [[unlikely]] {
      home_.state().yielded_at = home_->queue().mark_ends();
      home_.state().serving = source::none;
    }
    push_ready(task);
  }

  /// For a task that the running one has woken. It is woken work too, if that one is.
  void push_woken_here(runnable task) const noexcept {
    if (!try_inherit(task)) push_ready(task);
  }

  /// The same, but it runs next.
  void push_next(runnable task) const noexcept {
    if (const runnable displaced = home_.queue().take_next()) push_woken_here(displaced);
    home_.queue().put_next(task);
  }

  /// A task that spawns many in a row passes them to the global queue, where other submissions can pass them. True if
  /// it has so many there that it should let them run.
  [[nodiscard]] bool push_spawned(runnable task) const noexcept {
    if (try_inherit(task)) return false;
    push_ready(task);
    return ++home_.state().spawned > 2 * tuning::transfer_size && spill_spawned(task.submission());
  }

  /// False if there is no room.
  [[nodiscard]] bool try_push_offer(runnable task) const noexcept {
    home_.state().has_offered = true;
    return home_.queue().push(source::offers, task);
  }
  void push_offer(runnable task) const noexcept {
    while (!try_push_offer(task)) [[unlikely]]
      spill_oldest_offer();
  }

  /// For a task that a socket, a timer or another thread has woken.
  void push_woken(runnable task) const noexcept {
    push(source::woken, task);
    allow_inherited_wakes();
  }

  /// For each event: lets woken work spawn or wake a few more tasks as woken work.
  void allow_inherited_wakes() const noexcept {
    home_.state().inherited_wakes =
        std::min<int>(home_.state().inherited_wakes + tuning::inherited_wakes, tuning::transfer_size);
  }

  void push(source to, runnable task) const noexcept {
    while (!home_.queue().push(to, task)) [[unlikely]]
      spill(to);
  }

  /// Moves the oldest tasks of a ring to the global queue, and returns their number.
  std::size_t spill(source from) const noexcept;

 private:
  bool try_inherit(runnable task) const noexcept {
    switch_state& state = home_.state();
    if (state.chain_source != source::woken || state.inherited_wakes == 0) [[likely]]
      return false;
    --state.inherited_wakes;
    state.serving = source::woken;
    push(source::woken, task);
    return true;
  }
  bool spill_spawned(submission_id own) const noexcept;
  void spill_oldest_offer() const noexcept;

  scheduler& shared_;
  held_processor home_;
};

}  // namespace plait::detail
