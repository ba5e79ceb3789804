// Shows plait's own memory to the sanitizer that the program runs under, whether or not plait was built with it.
#pragma once

#include <cstddef>

namespace plait::detail {

/// AddressSanitizer or LeakSanitizer.
bool memory_is_checked() noexcept;

/// Those, or ThreadSanitizer: each sees only the life of what comes from the heap.
bool heap_is_checked() noexcept;

/// Has the search for leaks follow the pointers in a mapping that is never unmapped.
void show_to_leak_checker(const void* mapping, std::size_t size) noexcept;

struct freed_record {
  void* block;
  std::size_t size;
};

/// Holds a freed record back from reuse, and has any access to its callable, arguments or result reported. Gives the
/// one that has waited longest in exchange, or a null block.
freed_record quarantine(freed_record record) noexcept;

}  // namespace plait::detail
