// An unbounded queue of tasks that any thread may use. It holds arrays of pointers: taking a batch from a list threaded
// through the tasks would miss the cache once for each, with the lock held.
#pragma once

#include <plait/runtime/lowlevel/spin_lock.hpp>

#include "system.hpp"

#include <span>

namespace plait::detail {

class alignas(cache_line) shared_queue {
 public:
  /// Throws `std::bad_alloc`.
  shared_queue();
  shared_queue(const shared_queue&) = delete;
  shared_queue& operator=(const shared_queue&) = delete;
  /// It must be empty.
  ~shared_queue();

  std::size_t size() const noexcept { return size_.load(std::memory_order_relaxed); }
  bool empty() const noexcept { return size() == 0; }

  void push(std::span<task_record* const> tasks) noexcept;
  void push(task_record* task) noexcept { push({&task, 1}); }

  /// Queues one task, and calls `before(was_empty)` first, with the lock held.
  template <class Before>
  void push(task_record* task, Before before) noexcept {
    const lowlevel::spin_guard guard(lock_);
    before(empty());
    append(task);
    add_unshared(size_, 1);
  }

  /// Takes the oldest, as many as fit, and gives their number.
  std::size_t pop(std::span<task_record*> into) noexcept;
  task_record* pop() noexcept {
    task_record* task = nullptr;
    pop({&task, 1});
    return task;
  }

 private:
  struct segment;

  void append(task_record* task) noexcept;

  lowlevel::spin_lock lock_;
  std::atomic<std::size_t> size_{0};
  segment* first_;
  segment* last_;
  segment* spare_ = nullptr;
  std::size_t read_ = 0;     // in `first_`
  std::size_t written_ = 0;  // in `last_`
};

}  // namespace plait::detail
