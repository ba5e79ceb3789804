// The tasks that belong to no processor. So that one lock does not cap a large machine, the queue has a lane for every
// four processors. A thread always adds to the same lane, which keeps its tasks in order, and takers go round them all.
#pragma once

#include "shared_queue.hpp"

#include <algorithm>
#include <vector>

namespace plait::detail {

class global_queue {
 public:
  struct lane : shared_queue {
    std::atomic<std::uint64_t> spawned{0};  // root tasks that began here; written under the lock
  };

  /// Throws `std::bad_alloc`.
  explicit global_queue(int procs) : lanes_(static_cast<std::size_t>(std::clamp(procs / 4, 1, 16))) {}

  std::span<const lane> lanes() const noexcept { return lanes_; }
  bool empty() const noexcept { return std::ranges::all_of(lanes_, &lane::empty); }
  std::size_t size() const noexcept {
    std::size_t total = 0;
    for (const lane& each : lanes_) total += each.size();
    return total;
  }

  /// The one that the calling thread adds to.
  lane& own_lane() noexcept {
    if (lanes_.size() == 1) return lanes_.front();
    const std::uint64_t mixed = reinterpret_cast<std::uintptr_t>(&this_thread()) * 0x9E3779B97F4A7C15 >> 32;
    return lanes_[mixed * lanes_.size() >> 32];
  }

  /// The next lane after `cursor` that has tasks, or null. Each taker keeps a cursor of its own.
  lane* next_lane(std::size_t& cursor) noexcept {
    for (std::size_t left = lanes_.size(); left > 0; --left) {
      if (++cursor >= lanes_.size()) cursor = 0;
      if (!lanes_[cursor].empty()) return &lanes_[cursor];
    }
    return nullptr;
  }

  void push(std::span<task_record* const> tasks) noexcept { own_lane().push(tasks); }
  void push(task_record* task) noexcept { own_lane().push(task); }

 private:
  std::vector<lane> lanes_;
};

}  // namespace plait::detail
