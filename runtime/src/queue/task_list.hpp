// An unbounded queue of tasks, for one thread at a time. It holds arrays of them: taking a batch from a list threaded
// through the tasks would miss the cache once for each, with a lock held.
#pragma once

#include "queue/runnable.hpp"

#include <array>
#include <span>

namespace plait::detail {

/// No operation can fail: its memory comes from the reserve that the store of slabs keeps for every task.
class task_list {
 public:
  task_list() noexcept = default;
  task_list(const task_list&) = delete;
  task_list& operator=(const task_list&) = delete;
  ~task_list();

  std::size_t size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }

  void push_back(runnable task) noexcept {
    if (written_ == segment::capacity) [[unlikely]]
      grow();
    last_->tasks[written_++] = task;
    ++size_;
  }
  void push_front(runnable task) noexcept;

  /// Takes the oldest, as many as fit.
  std::span<runnable> pop(std::span<runnable> into) noexcept;

 private:
  struct segment {
    static constexpr std::size_t capacity = 125;  // 64 segments fill a slab
    segment* next;
    std::array<runnable, capacity> tasks;
  };

  static segment* allocate() noexcept;
  static void deallocate(void* memory) noexcept;
  void grow() noexcept;

  // The last segment stays when the list is empty.
  segment* first_ = nullptr;
  segment* last_ = nullptr;
  std::size_t read_ = 0;                     // in `first_`
  std::size_t written_ = segment::capacity;  // in `last_`
  std::size_t size_ = 0;
};

}  // namespace plait::detail
