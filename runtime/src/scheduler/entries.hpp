// What the ways into the scheduler share. Each works whether or not the calling thread has a processor.
#pragma once

#include "scheduler/worker.hpp"

namespace plait::detail {

/// For a worker: if it holds a processor, calls `queue` with an `enqueuer` while its lease is open, and sees that a
/// worker is searching.
template <class Queue>
[[gnu::always_inline]] inline bool with_own_processor(Queue queue) noexcept {
  worker& self = *current.self;
  const lease open(self.hold());
  if (!open.get()) return false;
  queue(enqueuer(self.shared(), open.get()), open.get());
  self.shared().searching().wake_for(open.get());
  return true;
}

/// The same for any thread, if that is a worker of the runtime `id`.
template <class Queue>
[[gnu::always_inline]] inline bool with_processor(std::uint16_t id, Queue queue) noexcept {
  return current.runtime_id == id && id != 0 && with_own_processor(queue);
}

inline scheduler& scheduler_of(task_record& task) noexcept {
  return registration::find(task.runtime_id().load(std::memory_order_relaxed));
}

/// Gives the calling thread a new submission.
submission_id begin_submission(scheduler& target) noexcept;

/// The submission of what a worker's task spawns now.
inline submission_id present_submission() noexcept {
  return is_submission(current.submission) ? current.submission : begin_submission(current.self->shared());
}

/// Queues a task that has not started, for a thread that holds no processor of its runtime.
void inject_spawned(scheduler& target, task_record& task, bool is_root) noexcept;

/// See joining.cpp. A task that has just waited for anything but a join is serving something, and keeps its order.
inline bool is_in_tree(task_record* spawner) noexcept {
  const std::uint32_t seen = spawner != nullptr ? spawner->status().load(std::memory_order_relaxed) : 0;
  return (seen & status::in_tree) != 0 &&
         ((seen & status::reason_mask) == 0 || status::reason_in(seen) == wait_reason::join);
}

/// Queues a task that has not started, from any thread. The caller may be preempted here.
[[gnu::always_inline]] inline void queue_spawned(task_record& task, std::uint16_t runtime_id, bool is_root) noexcept {
  bool too_many = false;
  const bool queued =
      with_processor(runtime_id, [&](enqueuer local, held_processor home) __attribute__((always_inline)) {
        if (is_root) home.count_spawned_root();
        const runnable entry(task, present_submission());
        if (!is_root || !is_in_tree(current.task) || !local.try_push_offer(entry)) too_many = local.push_spawned(entry);
      });
  if (!queued) inject_spawned(registration::find(runtime_id), task, is_root);
  if (too_many) [[unlikely]]
    current.self->make_room();
}

inline std::uint32_t initial_status(const task_record& task) noexcept {
  return (task.traits & traits::plain) != 0 ? status::plain : 0;
}

}  // namespace plait::detail
