// A bounded queue of words, none of them zero. Its owner pushes at the tail; the owner and thieves take from the head,
// by reading slots first and then claiming them with a compare-and-swap. A taker whose claim fails may have read slots
// that were being overwritten, and drops what it read.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <span>

namespace plait::detail {

/// Looks at the `count` slots before `end`, newest first, and moves those after a wanted one down over it.
template <class Slots, class Position, class Wanted>
bool close_gap(Slots at, Position end, Position count, Wanted is_wanted) noexcept {
  for (Position found = end; count-- != 0;) {
    if (!is_wanted(at(--found).load(std::memory_order_relaxed))) continue;
    for (; found + 1 != end; ++found)
      at(found).store(at(found + 1).load(std::memory_order_relaxed), std::memory_order_relaxed);
    return true;
  }
  return false;
}

template <class T, std::uint32_t Capacity>
class ring_buffer {
 public:
  /// Positions count up for ever, and wrap round.
  static bool precedes(std::uint32_t a, std::uint32_t b) noexcept { return static_cast<std::int32_t>(a - b) < 0; }
  std::uint32_t head() const noexcept { return head_.load(std::memory_order_acquire); }
  std::uint32_t tail() const noexcept { return tail_.load(std::memory_order_acquire); }
  /// Exact only for the owner.
  std::uint32_t size() const noexcept {
    const std::uint32_t first = head();
    const std::uint32_t end = tail();
    return precedes(end, first) ? 0 : end - first;  // another thread may see pop()'s head before push()'s tail
  }
  bool empty() const noexcept {
    const std::uint32_t first = head();
    return first == tail();
  }

  /// Owner only. False if the ring is full.
  bool push(T item) noexcept {
    const std::uint32_t tail = tail_.load(std::memory_order_relaxed);
    // Acquire: a thief has read the slots that its claim, in take_half(), frees for us.
    if (tail - head_.load(std::memory_order_acquire) == Capacity) return false;
    slot(tail).store(item, std::memory_order_relaxed);
    // Release: a thief that loads this tail in take_half() must see the slot filled above.
    tail_.store(tail + 1, std::memory_order_release);
    return true;
  }

  /// Owner only. Zero if the ring is empty. `owner_only` promises that no thief is at work.
  T pop(bool owner_only) noexcept {
    std::uint32_t head = head_.load(std::memory_order_relaxed);
    while (head != tail_.load(std::memory_order_relaxed)) {
      T item = slot(head).load(std::memory_order_relaxed);
      if (owner_only) head_.store(head + 1, std::memory_order_relaxed);
      if (owner_only || head_.compare_exchange_weak(head, head + 1, std::memory_order_relaxed)) return item;
    }
    return {};
  }

  /// Owner only, while no thief is at work: takes out one that `is_wanted`, if it is the first, or among the last
  /// `reach`.
  template <class Wanted>
  bool remove_recent(Wanted is_wanted, std::uint32_t reach) noexcept {
    // At the head, so that a thief sees the queue move.
    if (!empty() && is_wanted(peek(0))) return static_cast<bool>(pop(true));
    const std::uint32_t end = tail_.load(std::memory_order_relaxed);
    const auto at = [this](std::uint32_t position) -> auto& { return slot(position); };
    if (!close_gap(at, end, std::min(end - head_.load(std::memory_order_relaxed), reach), is_wanted)) return false;
    tail_.store(end - 1, std::memory_order_relaxed);
    return true;
  }

  /// What is, or lately was, `distance` behind the head. A thief may take it at any moment.
  T peek(std::uint32_t distance) const noexcept {
    return slots_[(head_.load(std::memory_order_relaxed) + distance) % Capacity].load(std::memory_order_relaxed);
  }

  /// Any thread. Takes the older half, rounded up, or as much of it as fits, and returns the number.
  std::size_t take_half(std::span<T> into) noexcept {
    for (;;) {
      std::uint32_t head = head_.load(std::memory_order_acquire);
      const std::uint32_t size = tail_.load(std::memory_order_acquire) - head;
      if (size == 0) return 0;
      if (size > Capacity) continue;  // the two loads were far apart
      const std::uint32_t count = std::min(size - size / 2, static_cast<std::uint32_t>(into.size()));
      for (std::uint32_t i = 0; i < count; ++i) into[i] = slot(head + i).load(std::memory_order_relaxed);
      if (head_.compare_exchange_strong(head, head + count, std::memory_order_acq_rel)) return count;
    }
  }

 private:
  std::atomic<T>& slot(std::uint32_t position) noexcept { return slots_[position % Capacity]; }

  std::atomic<std::uint32_t> head_{0};
  std::atomic<std::uint32_t> tail_{0};
  std::array<std::atomic<T>, Capacity> slots_{};
};

}  // namespace plait::detail
