#pragma once

#include <plait/runtime/detail/frame_cache.hpp>

#include <memory>

namespace plait::lowlevel {

/// An allocator that takes memory from where coroutine frames do, which is recycled, unless `T` is over-aligned.
template <class T>
struct frame_allocator {
  using value_type = T;
  frame_allocator() = default;
  template <class U>
  frame_allocator(const frame_allocator<U>& /*other*/) noexcept {}  // NOLINT(*-explicit-*)
  static T* allocate(std::size_t count) {
    if constexpr (alignof(T) > detail::block_size_step) {
      return std::allocator<T>().allocate(count);
    } else {
      return static_cast<T*>(detail::allocate_frame(count * sizeof(T)));
    }
  }
  static void deallocate(T* memory, std::size_t count) noexcept {
    if constexpr (alignof(T) > detail::block_size_step) {
      std::allocator<T>().deallocate(memory, count);
    } else {
      detail::free_frame(memory, count * sizeof(T));
    }
  }
  bool operator==(const frame_allocator&) const = default;
};

}  // namespace plait::lowlevel
