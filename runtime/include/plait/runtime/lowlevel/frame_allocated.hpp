#pragma once

#include <plait/runtime/detail/frame_cache.hpp>

#include <new>

namespace plait::lowlevel {

/// A base for short-lived objects and for promise types: `new` takes them from the per-thread cache of coroutine
/// frames. Any thread may delete one. The cache needs its size, so delete it as its own type or by a virtual
/// destructor.
struct frame_allocated {
  // NOLINTBEGIN(*-new-delete-overloads): the sized form is the match
  [[gnu::always_inline]] static void* operator new(std::size_t size) { return detail::allocate_frame(size); }
  [[gnu::always_inline]] static void operator delete(void* memory, std::size_t size) noexcept {
    detail::free_frame(memory, size);
  }
  // NOLINTEND(*-new-delete-overloads)

  // The cache has no over-aligned blocks.
  static void* operator new(std::size_t size, std::align_val_t alignment) { return ::operator new(size, alignment); }
  static void operator delete(void* memory, std::align_val_t alignment) noexcept {
    ::operator delete(memory, alignment);
  }
};

}  // namespace plait::lowlevel
