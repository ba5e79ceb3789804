#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <new>
#include <utility>

namespace plait::sync_detail {

/// Places of a buffer to walk: from `next` to `end`, and then again from `first`.
struct places {
  void* first = nullptr;
  void* next = nullptr;
  void* end = nullptr;
};

/// The buffer of a channel, which counts the values itself. A small one is a single block, used as a ring. A large one
/// is a chain of blocks, so its memory follows its contents and no step takes long.
template <class T>
class value_queue {
 public:
  explicit value_queue(std::size_t capacity) noexcept
      : block_size_(std::min(capacity, largest_block)), is_ring_(capacity <= largest_block) {}
  value_queue(const value_queue&) = delete;
  value_queue& operator=(const value_queue&) = delete;
  /// It must be empty.
  ~value_queue() {
    release(spare_);
    release(head_block_);
    if (tail_block_ != head_block_) release(tail_block_);
  }

  /// Reserves a place for one more value, which the capacity must allow. False if there is no memory.
  [[nodiscard]] bool reserve() noexcept { return tail_ != tail_end_ || extend(); }

  /// Needs `reserve`.
  void push(T&& value) {
    std::construct_at(tail_, std::move(value));
    ++tail_;
  }

  T& front() noexcept {
    if (head_ == head_end_) [[unlikely]]
      advance();
    return *head_;
  }

  /// Needs `front`.
  void pop() noexcept { std::destroy_at(head_++); }

  // For the ends of a split channel, which walk the present blocks themselves and then say where they are.
  places back_places() const noexcept {
    return places_of(is_ring_ ? tail_block_->values() : tail_end_, tail_, tail_end_);
  }
  places front_places() const noexcept {
    return places_of(is_ring_ ? head_block_->values() : head_end_, head_, head_end_);
  }
  void move_back_to(void* place) noexcept { tail_ = static_cast<T*>(place); }
  void move_front_to(void* place) noexcept { head_ = static_cast<T*>(place); }

 private:
  static places places_of(T* first, T* next, T* end) noexcept {
    return {static_cast<void*>(first), static_cast<void*>(next), static_cast<void*>(end)};
  }

  /// Its values follow it.
  struct alignas(std::max(alignof(T), alignof(void*))) block {
    block* next;
    T* values() noexcept { return reinterpret_cast<T*>(this + 1); }
  };

  // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a pointer
  static constexpr std::size_t value_size = sizeof(T);
  static constexpr std::size_t largest_block = std::max<std::size_t>(8192 / value_size, 4);
  static constexpr std::align_val_t alignment{alignof(block)};

  static void release(block* unused) noexcept { ::operator delete(unused, alignment); }

  [[gnu::noinline]] bool extend() noexcept {
    if (tail_block_ == nullptr || !is_ring_) {
      void* memory = std::exchange(spare_, nullptr);
      if (memory == nullptr) memory = ::operator new(sizeof(block) + block_size_ * value_size, alignment, std::nothrow);
      if (memory == nullptr) return false;
      auto* added = ::new (memory) block{nullptr};
      if (tail_block_ == nullptr) {
        head_block_ = added;
        enter(*added, head_, head_end_);
      } else {
        tail_block_->next = added;
      }
      tail_block_ = added;
    }
    enter(*tail_block_, tail_, tail_end_);
    return true;
  }

  void advance() noexcept {
    if (!is_ring_) release(std::exchange(spare_, std::exchange(head_block_, head_block_->next)));
    enter(*head_block_, head_, head_end_);
  }

  void enter(block& where, T*& position, T*& end) const noexcept {
    position = where.values();
    end = position + block_size_;
  }

  T* head_ = nullptr;
  T* tail_ = nullptr;
  T* head_end_ = nullptr;
  T* tail_end_ = nullptr;
  block* head_block_ = nullptr;
  block* tail_block_ = nullptr;
  block* spare_ = nullptr;
  std::size_t block_size_;
  bool is_ring_;
};

}  // namespace plait::sync_detail
