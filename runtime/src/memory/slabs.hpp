// The process's store of 64 KiB slabs, from which the block pools cut their blocks. Address space is mapped
// 2 MiB at a time and never unmapped; `trim_slabs` returns the pages of empty slabs to the system.
#pragma once

#include <cstddef>

namespace plait::detail {

constexpr std::size_t slab_size = std::size_t{64} << 10;

/// An aligned slab, which holds what it held when it was given back, or zeros. Null if the system has no memory.
/// Ordinary requests leave a reserve of a fifth of the slabs in use, so that an `essential` one cannot fail.
void* take_slab(bool essential) noexcept;
void give_slab(void* slab) noexcept;

/// Makes a slab that was taken one of those that `visit_listed_slab` visits, until it is given back.
void list_slab(void* slab) noexcept;

/// Calls `visit` for the first listed slab at or after `cursor`, and moves the cursor past it. The slab cannot be given
/// back during the call. False if there is none.
bool visit_listed_slab(std::size_t& cursor, void (*visit)(void* slab, void* argument), void* argument) noexcept;

/// Where a reader outside the process finds the listed slabs: an array of arenas, each with a mask of them.
struct store_layout {
  const void* arena_count;
  const void* arenas;
  std::size_t arena_size;
  std::size_t base_offset;
  std::size_t listed_offset;
};
store_layout layout_of_store() noexcept;

/// Whether `trim_slabs` has anything to do.
bool slabs_need_trimming() noexcept;
void trim_slabs() noexcept;

}  // namespace plait::detail
