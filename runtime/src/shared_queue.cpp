#include "shared_queue.hpp"

#include "block_pool.hpp"
#include "observe/hooks.hpp"

#include <algorithm>
#include <array>
#include <new>
#include <utility>

namespace plait::detail {
namespace {

constinit block_pool segment_pool;

}  // namespace

struct shared_queue::segment {
  static constexpr std::size_t capacity = 503;  // 16 segments fill a slab
  segment* next;
  std::array<task_record*, capacity> tasks;

  /// Null if the system has no memory.
  static segment* try_make(block_use use) noexcept {
    void* memory = nullptr;
    segment_pool.take({&memory, 1}, sizeof(segment), use);
    return static_cast<segment*>(memory);
  }

  /// While there are tasks to queue, the store of slabs has a reserve for them. `trim_slabs` may hold it for a moment.
  static segment* make() noexcept {
    for (;; sleep_for(20 * microsecond)) {
      if (segment* made = try_make(block_use::segments)) return made;
    }
  }
  static void discard(void* memory) noexcept {
    if (memory != nullptr) block_pool::give({&memory, 1});
  }
};

// A new queue can be refused, and so leaves the reserve alone.
shared_queue::shared_queue() : first_(segment::try_make(block_use::frames)), last_(first_) {
  if (first_ == nullptr) throw std::bad_alloc();
}

shared_queue::~shared_queue() {
  segment::discard(first_);
  segment::discard(spare_);
}

void shared_queue::append(task_record* task) noexcept {
  if (written_ == segment::capacity) {
    last_ = last_->next = spare_ != nullptr ? std::exchange(spare_, nullptr) : segment::make();
    written_ = 0;
  }
  last_->tasks[written_++] = task;
}

void shared_queue::push(std::span<task_record* const> tasks) noexcept {
  const lowlevel::spin_guard guard(lock_);
  for (task_record* task : tasks) append(task);
  add_unshared(size_, tasks.size());
}

std::size_t shared_queue::pop(std::span<task_record*> into) noexcept {
  if (empty()) return 0;
  const lowlevel::spin_guard guard(lock_);
  note_transfer();
  const std::size_t count = std::min(into.size(), size());
  for (task_record*& task : into.first(count)) {
    if (read_ == segment::capacity) {
      segment::discard(spare_);
      spare_ = std::exchange(first_, first_->next);
      read_ = 0;
    }
    task = first_->tasks[read_++];
  }
  add_unshared(size_, -count);
  return count;
}

}  // namespace plait::detail
