#include "task/task_walk.hpp"

#include "memory/block_pool.hpp"
#include "memory/slabs.hpp"

#include <array>

namespace plait::detail {
namespace {

template <class Visit>
void visit_live_records(const Visit& visit) noexcept {
  const auto look = [&visit](void* block) {
    auto& task = *static_cast<task_record*>(block);
    const std::uint32_t seen = task.status().load(std::memory_order_acquire);
    if (seen >= status::reference && (seen & status::done) == 0) visit(task, seen);
  };
  for (std::size_t cursor = 0; visit_walkable_slab(cursor, look);) {
  }
}

}  // namespace

static_assert(offsetof(task_record, status_word) == 0, "a free block's first word is zero, and so has no references");

void for_each_root_task(std::uint16_t runtime_id, const std::function<void(task_record&)>& visit,
                        const std::function<void(task_record&)>& drop) noexcept {
  struct {
    std::size_t count = 0;
    std::array<task_record*, slab_size / sizeof(task_record)> tasks{};
  } found;
  const auto take_reference = [&found, runtime_id](void* block) {
    auto& task = *static_cast<task_record*>(block);
    std::uint32_t seen = task.status().load(std::memory_order_acquire);
    while ((seen & (status::root | status::done)) == status::root &&
           task.runtime_id().load(std::memory_order_relaxed) == runtime_id) {
      if (task.status().compare_exchange_weak(seen, seen + status::reference, std::memory_order_acquire)) {
        found.tasks[found.count++] = &task;
        return;
      }
    }
  };
  for (std::size_t cursor = 0; visit_walkable_slab(cursor, take_reference); found.count = 0) {
    for (task_record* task : std::span(found.tasks).first(found.count)) {
      // The record may have passed to another runtime just before the reference was taken.
      if (task->runtime_id().load(std::memory_order_relaxed) == runtime_id) visit(*task);
      drop(*task);
    }
  }
}

void for_each_live_record(const std::function<void(task_record&)>& visit) noexcept {
  visit_live_records([&visit](task_record& task, std::uint32_t /*seen*/) { visit(task); });
}

void for_each_task_status(std::uint16_t runtime_id, const std::function<void(std::uint32_t)>& visit) noexcept {
  visit_live_records([&visit, runtime_id](task_record& task, std::uint32_t seen) {
    if (task.runtime_id().load(std::memory_order_relaxed) == runtime_id) visit(seen);
  });
}

}  // namespace plait::detail
