#include "queue/task_list.hpp"

#include <plait/runtime/lowlevel/after_fork.hpp>
#include <plait/runtime/lowlevel/backoff.hpp>

#include "memory/block_pool.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

namespace plait::detail {
namespace {

constinit block_pool segment_pool;

[[gnu::constructor]] void mend_segment_pool_after_fork() {
  lowlevel::after_fork([] { segment_pool.forget_slabs(); });
}

}  // namespace

task_list::segment* task_list::allocate() noexcept {
  void* memory = nullptr;
  // `trim_slabs` may hold the reserve for a moment.
  for (lowlevel::backoff waiting; segment_pool.take({&memory, 1}, sizeof(segment), block_use::essential) == 0;)
    waiting.pause();
  return static_cast<segment*>(memory);
}

void task_list::deallocate(void* memory) noexcept { block_pool::give({&memory, 1}); }

task_list::~task_list() {
  assert(empty());
  if (first_ != nullptr) deallocate(first_);
}

void task_list::grow() noexcept {
  segment* added = allocate();
  (first_ == nullptr ? first_ : last_->next) = added;
  last_ = added;
  written_ = 0;
}

void task_list::push_front(runnable task) noexcept {
  if (empty()) return push_back(task);
  if (read_ == 0) {
    segment* added = allocate();
    added->next = std::exchange(first_, added);
    read_ = segment::capacity;
  }
  first_->tasks[--read_] = task;
  ++size_;
}

std::span<runnable> task_list::pop(std::span<runnable> into) noexcept {
  const std::span taken = into.first(std::min(into.size(), size_));
  for (runnable& task : taken) {
    task = first_->tasks[read_++];
    if (--size_ == 0) {
      read_ = written_ = 0;
    } else if (read_ == segment::capacity) {
      deallocate(std::exchange(first_, first_->next));
      read_ = 0;
    }
  }
  return taken;
}

}  // namespace plait::detail
