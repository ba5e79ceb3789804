#pragma once

#include <plait/runtime/detail/frame_cache.hpp>

namespace plait::lowlevel {

/// An allocator that takes memory from where coroutine frames do, which is recycled.
template <class T>
struct frame_allocator {
  using value_type = T;
  frame_allocator() = default;
  template <class U>
  frame_allocator(const frame_allocator<U>& /*other*/) noexcept {}  // NOLINT(*-explicit-*)
  static T* allocate(std::size_t count) { return static_cast<T*>(detail::allocate_frame(count * sizeof(T))); }
  static void deallocate(T* memory, std::size_t count) noexcept { detail::free_frame(memory, count * sizeof(T)); }
  bool operator==(const frame_allocator&) const = default;
};

}  // namespace plait::lowlevel
