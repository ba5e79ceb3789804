// Blocks of one size, cut from slabs and moved in batches.
//
// A slab marks its free blocks in a bitmap. A free list would cost a cache miss per block whenever one core frees what
// another allocates; with the bitmap the pool never touches a block, and hands them out in the order of their
// addresses.
#pragma once

#include <plait/runtime/lowlevel/list.hpp>

#include "os/cpu.hpp"
#include "os/guarded.hpp"

#include <cstdint>
#include <functional>
#include <span>

namespace plait::detail {

enum class block_use : std::uint8_t {
  ordinary,
  walkable,   // `visit_walkable_slab` finds them, and the first 32-bit word of each is zero while it is free
  essential,  // they may come from the store's reserve
};

struct slab;

class alignas(cache_line) block_pool {
 public:
  static constexpr std::size_t smallest = 32;

  /// Fills `blocks` from its end, slab by slab in ascending order of address, as far as the free ones go. Returns the
  /// number, which is zero only if the system has no memory. Every call on one pool passes the same size and use.
  std::size_t take(std::span<void*> blocks, std::size_t block_size, block_use use) noexcept;
  /// Each block goes back to the pool that it came from.
  static void give(std::span<void* const> blocks) noexcept;

  /// For the child of a `fork`: forgets the present slabs, and from now on drops the blocks that come back to them.
  void forget_slabs() noexcept {
    *with_room_.seize() = {};
    ++generation_;
  }

 private:
  slab* create_slab(std::size_t block_size, block_use use) noexcept;

  guarded<lowlevel::intrusive_list<slab>> with_room_;
  std::uint32_t generation_ = 0;
};

/// Calls `visit` for each block, free or not, of the first slab of walkable blocks at or after `cursor`, and moves the
/// cursor past it. A spin lock is held meanwhile. False if there is no such slab.
bool visit_walkable_slab(std::size_t& cursor, const std::function<void(void*)>& visit) noexcept;

/// For a reader outside the process: where a slab's blocks begin, and where it keeps their size.
struct slab_layout {
  std::size_t head_size;
  std::size_t block_size_offset;
};
slab_layout layout_of_slab() noexcept;

}  // namespace plait::detail
