// A processor's offers of fork-join work: a bounded Chase-Lev deque. Its owner takes the newest, and so walks a tree
// depth first; thieves take the oldest, which is the largest subtree.
#pragma once

#include "queue/ring_buffer.hpp"

#include <array>
#include <atomic>
#include <cstdint>

namespace plait::detail {

template <class T, std::int64_t Capacity>
class fork_deque {
 public:
  std::int64_t top() const noexcept { return top_.load(std::memory_order_relaxed); }
  std::int64_t bottom() const noexcept { return bottom_.load(std::memory_order_relaxed); }
  std::int64_t size() const noexcept { return bottom() - top(); }
  bool empty() const noexcept { return size() <= 0; }

  /// Owner only. False if the deque is full.
  bool push(T item) noexcept {
    const std::int64_t end = bottom();
    if (end - top_.load(std::memory_order_acquire) == Capacity) return false;
    slot(end).store(item, std::memory_order_relaxed);
    // Release: a thief that loads this bottom in steal() must see the slot, and the item.
    bottom_.store(end + 1, std::memory_order_release);
    return true;
  }

  /// Owner only: the newest, which stays unless a thief takes it; or zero.
  T newest() noexcept { return empty() ? T{} : slot(bottom() - 1).load(std::memory_order_relaxed); }

  /// Owner only: the newest, or zero. `owner_only` promises that no thief is at work.
  T pop(bool owner_only) noexcept {
    if (empty()) return {};
    const std::int64_t last = bottom() - 1;
    if (owner_only) {
      bottom_.store(last, std::memory_order_relaxed);
      return slot(last).load(std::memory_order_relaxed);
    }
    // Sequentially consistent, as in steal(): of the two that want one item, at least one sees the other.
    bottom_.store(last, std::memory_order_seq_cst);
    std::int64_t first = top_.load(std::memory_order_seq_cst);
    T item = slot(last).load(std::memory_order_relaxed);
    if (first < last) return item;
    if (first > last || !top_.compare_exchange_strong(first, first + 1, std::memory_order_seq_cst)) item = {};
    bottom_.store(last + 1, std::memory_order_release);
    return item;
  }

  /// Owner only, while no thief is at work: takes out one that `is_wanted`, if it is among the last `reach`.
  template <class Wanted>
  bool remove_recent(Wanted is_wanted, std::int64_t reach) noexcept {
    const std::int64_t end = bottom();
    const auto at = [this](std::int64_t position) -> auto& { return slot(position); };
    if (!close_gap(at, end, std::min(end - top(), reach), is_wanted)) return false;
    bottom_.store(end - 1, std::memory_order_relaxed);
    return true;
  }

  /// Any thread: the oldest, or zero if there is none or another took it.
  T steal() noexcept {
    std::int64_t first = top_.load(std::memory_order_seq_cst);
    if (first >= bottom_.load(std::memory_order_seq_cst)) return {};
    T item = slot(first).load(std::memory_order_relaxed);
    return top_.compare_exchange_strong(first, first + 1, std::memory_order_seq_cst) ? item : T{};
  }

 private:
  std::atomic<T>& slot(std::int64_t position) noexcept { return slots_[static_cast<std::size_t>(position) % Capacity]; }

  std::atomic<std::int64_t> top_{0};
  std::atomic<std::int64_t> bottom_{0};
  std::array<std::atomic<T>, Capacity> slots_{};
};

}  // namespace plait::detail
