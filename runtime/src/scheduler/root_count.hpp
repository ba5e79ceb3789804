// Counts a runtime's root tasks, which are those that `spawn` starts, and lets a thread wait until all have finished.
// Each processor counts its own, so that neither spawning nor finishing writes to a shared line.
#pragma once

#include "processor/processor_pool.hpp"

namespace plait::detail {

class root_count {
 public:
  explicit root_count(const processor_pool& pool) noexcept : pool_(pool) {}

  /// For a thread without a processor, with the global queue's lock held.
  void count_injected() noexcept { add_unshared(injected_, 1); }
  /// `home` may be empty.
  void count_finished(held_processor home, std::uint64_t count) noexcept {
    if (home) return home.count_finished_roots(count);
    finished_elsewhere_.fetch_add(count, std::memory_order_release);  // see processor::roots_finished()
  }

  /// A `lowlevel::resident_task` passes for finished, until `evict_residents`.
  void add_residents(int count) noexcept { residents_.fetch_add(count, std::memory_order_acq_rel); }
  void evict_residents() noexcept { residents_.store(INT32_MIN / 2, std::memory_order_seq_cst); }

  /// How many have been spawned, and how many of those have finished.
  std::pair<std::uint64_t, std::uint64_t> totals() const noexcept;
  bool all_finished() const noexcept;
  /// False if `deadline` comes first.
  bool wait_until_all_finished(nanos deadline = never) noexcept;
  /// For a worker that has run out of tasks. It begins with a full fence.
  void report_if_all_finished() noexcept;

 private:
  const processor_pool& pool_;
  alignas(cache_line) std::atomic<std::uint64_t> injected_{0};
  alignas(cache_line) std::atomic<std::uint64_t> finished_elsewhere_{0};
  std::atomic<int> residents_{0};  // negative once they have been evicted
  std::atomic<int> waiters_{0};
  event_count finished_;
};

}  // namespace plait::detail
