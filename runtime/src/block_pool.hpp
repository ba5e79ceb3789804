// Blocks of one size, cut from slabs and moved in batches.
//
// A slab marks its free blocks in a bitmap. A free list would cost a cache miss per block whenever one core frees what
// another allocates; with the bitmap the pool never touches a block, and hands them out in the order of their
// addresses.
#pragma once

#include <plait/runtime/detail/context.hpp>
#include <plait/runtime/lowlevel/list.hpp>
#include <plait/runtime/lowlevel/spin_lock.hpp>

#include "system.hpp"

#include <cstdint>
#include <functional>
#include <span>
#include <string>

namespace plait::detail {

enum class block_use : std::uint8_t {
  frames,
  records,   // the status of every block is valid at all times, for `for_each_root_task`
  segments,  // of the global queues, which cannot do without
};

struct slab;

class alignas(cache_line) block_pool {
 public:
  static constexpr std::size_t smallest = 32;

  /// Fills `blocks` from its end, slab by slab in ascending order of address, as far as the free ones go. Gives the
  /// number, which is zero only if the system has no memory. Every call on one pool passes the same size and use.
  std::size_t take(std::span<void*> blocks, std::size_t block_size, block_use use) noexcept;
  /// Each block goes back to the pool that it came from.
  static void give(std::span<void* const> blocks) noexcept;

 private:
  slab* make_slab(std::size_t block_size, block_use use) noexcept;

  lowlevel::spin_lock lock_;
  lowlevel::intrusive_list<slab> with_room_;
};

/// Calls `visit` for every root task of a runtime that is alive throughout, holding a reference to it and no lock.
/// `drop` gives the reference up.
void for_each_root_task(std::uint16_t runtime_id, const std::function<void(task_record&)>& visit,
                        const std::function<void(task_record&)>& drop) noexcept;

/// Calls `visit` with the status of every task of a runtime that has not ended, children included, under a spin lock.
void for_each_task_status(std::uint16_t runtime_id, const std::function<void(std::uint32_t)>& visit) noexcept;

/// Where a slab keeps its blocks, as members of a JSON object for a debugger.
std::string describe_slab_layout();

}  // namespace plait::detail
