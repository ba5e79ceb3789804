// Shows plait's own memory to the sanitizer that the program runs under, whether or not plait was built with it.
#pragma once

#include <cstddef>

namespace plait::detail {

/// AddressSanitizer or LeakSanitizer.
bool memory_is_checked() noexcept;

/// ThreadSanitizer.
bool races_are_checked() noexcept;

/// Any of them: each sees only the life of what comes from the heap.
inline bool heap_is_checked() noexcept { return memory_is_checked() || races_are_checked(); }

/// Has the search for leaks follow the pointers in a mapping that is never unmapped.
void show_to_leak_checker(const void* mapping, std::size_t size) noexcept;

struct freed_block {
  void* block;
  std::size_t size;
};

/// Holds a freed block back from reuse, and has any access past its first `readable` bytes reported. Returns the one
/// that has waited longest in exchange, or a null block.
freed_block quarantine(freed_block freed, std::size_t readable) noexcept;

}  // namespace plait::detail
