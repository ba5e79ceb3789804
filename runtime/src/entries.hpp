#pragma once

#include "scheduler.hpp"

#include <cerrno>

namespace plait::detail {

/// If the thread holds a processor of the runtime `id`, calls `queue` inside the bracket, and sees that a worker is
/// searching.
template <class Queue>
[[gnu::always_inline]] inline bool with_processor(std::uint16_t id, Queue queue) noexcept {
  worker* self = current.self;
  if (self == nullptr || self->runtime_id != id) return false;
  const bracket open(*self);
  if (open.get() == nullptr) return false;
  queue(self->owner, *open.get());
  self->owner.notify(*open.get());
  return true;
}

/// Queues a task on its own runtime's global queue.
inline void inject(task_record& task) noexcept {
  registration::find(task.runtime_id().load(std::memory_order_relaxed)).inject(task, false);
}

/// For a thread that has spawned a task without a processor. If it was preempted, it stops here and not at the kernel's
/// next tick: until then it would only pile up tasks, and fight for memory with the thread that runs them.
void stop_if_preempted() noexcept;

inline std::uint32_t initial_status(const task_record& task) noexcept {
  return (task.traits & traits::plain) != 0 ? status::plain : 0;
}

void end_blocking_region() noexcept;

}  // namespace plait::detail
