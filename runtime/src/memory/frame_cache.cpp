// Each thread keeps a stack of free blocks for every size of frame and record, and trades half a stack at a time with
// the shared pools. A cache per thread, unlike one per processor, needs no lease and serves foreign threads
// too. In front of each stack of frames is a short list of those that were freed last, which inline code uses.
#include <sys/mman.h>

#include <plait/runtime/detail/frame_cache.hpp>
#include <plait/runtime/lowlevel/after_fork.hpp>

#include "memory/block_pool.hpp"
#include "memory/large_frames.hpp"
#include "os/sanitizers.hpp"

#include <algorithm>
#include <array>

namespace plait::detail {
namespace {

constexpr std::size_t class_count = 2 * classes_per_use;  // frames, then records
constexpr std::size_t most_cached_blocks = 256;
constexpr std::size_t most_cached_bytes = std::size_t{32} << 10;
constexpr std::size_t most_recent_frames = 128;
constexpr std::ptrdiff_t prefetch_distance = 8;

constexpr std::size_t record_class(std::size_t size) noexcept { return classes_per_use + frame_class(size); }
constexpr std::size_t size_of_class(std::size_t index) noexcept {
  return std::max(index % classes_per_use * block_size_step, block_pool::smallest);
}

constinit std::array<block_pool, class_count> block_pools;

[[gnu::constructor]] void mend_block_pools_after_fork() {
  lowlevel::after_fork([] { std::ranges::for_each(block_pools, &block_pool::forget_slabs); });
}

/// Valid when all zero. It is mapped rather than allocated, so that only the stacks in use take memory.
struct frame_cache {
  struct level {
    void** top;
    void** floor;    // the blocks below it are as the pool gave them, and have not been prefetched
    void** ceiling;  // null until the class is used
    void** bottom;
  };
  std::array<level, class_count> levels;
  std::array<std::array<void*, most_cached_blocks>, class_count> stacks;
};

/// Stands in before a thread has a cache, and after. It is always both empty and full.
constinit frame_cache no_cache{};
constinit thread_local frame_cache* this_cache = &no_cache;

struct cache_owner {
  cache_owner() noexcept {
    void* memory = mmap(nullptr, sizeof(frame_cache), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory != MAP_FAILED) this_cache = static_cast<frame_cache*>(memory);
  }
  cache_owner(const cache_owner&) = delete;
  cache_owner& operator=(const cache_owner&) = delete;
  ~cache_owner() {
    frame_cache* cache = std::exchange(this_cache, &no_cache);
    if (cache == &no_cache) return;
    for (recent_frames& recent : this_thread().frames) {
      while (void* const frame = recent.newest()) {
        std::memcpy(static_cast<void*>(&recent), frame, sizeof recent);
        block_pool::give({&frame, 1});
      }
      recent = {};
    }
    for (const frame_cache::level& each : cache->levels) block_pool::give({each.bottom, each.top});
    munmap(cache, sizeof(frame_cache));
  }
};

/// Null if the thread has none.
frame_cache::level* level_ready_for(std::size_t index) noexcept {
  if (memory_is_checked()) return nullptr;  // every record goes through the quarantine
  static thread_local const cache_owner owner;
  if (this_cache == &no_cache) return nullptr;
  frame_cache::level& level = this_cache->levels[index];
  if (level.bottom == nullptr) {
    level.top = level.floor = level.bottom = this_cache->stacks[index].data();
    level.ceiling = level.bottom + std::min(most_cached_blocks, most_cached_bytes / size_of_class(index));
    if (index < classes_per_use)
      this_thread().frames[index] = {
          nullptr, static_cast<std::uint16_t>(std::min(most_recent_frames, most_cached_bytes / size_of_class(index)))};
  }
  return &level;
}

/// Fills `room` from its start, with the lowest address last, and returns the number.
std::size_t take_blocks(std::span<void*> room, std::size_t index) {
  const std::size_t count = block_pools[index].take(
      room, size_of_class(index), index < classes_per_use ? block_use::ordinary : block_use::walkable);
  if (count == 0) throw std::bad_alloc();
  std::shift_left(room.begin(), room.end(), static_cast<std::ptrdiff_t>(room.size() - count));
  return count;
}

bool comes_from_heap(std::size_t index) noexcept { return index < classes_per_use && heap_is_checked(); }

[[gnu::noinline]] void* refill_and_allocate(std::size_t index) {
  if (comes_from_heap(index)) return ::operator new(size_of_class(index));
  frame_cache::level* level = level_ready_for(index);
  if (level == nullptr) {
    void* single = nullptr;
    take_blocks({&single, 1}, index);
    return single;
  }
  auto& [top, floor, ceiling, bottom] = *level;
  if (top == bottom) top += take_blocks({bottom, bottom + (ceiling - bottom) / 2}, index);
  // Another core may have used the blocks last. Once only: on a page that was never touched, a prefetch misses every
  // time, and costs as much as ten allocations.
  floor = top - std::min(top - bottom, prefetch_distance);
  for (const void* block : std::span(floor - std::min(floor - bottom, prefetch_distance), floor))
    prefetch_to_write(block);
  return *--top;
}

[[gnu::noinline]] void flush_and_free(void* block, std::size_t index) noexcept {
  if (comes_from_heap(index)) return ::operator delete(block);
  if (memory_is_checked()) {
    const freed_block released = quarantine({block, size_of_class(index)}, sizeof(task_record));
    if (released.block != nullptr) block_pool::give({&released.block, 1});
    return;
  }
  frame_cache::level* level = level_ready_for(index);
  if (level == nullptr) return block_pool::give({&block, 1});
  auto& [top, floor, ceiling, bottom] = *level;
  if (top == ceiling) {
    const std::ptrdiff_t oldest = (ceiling - bottom) / 2;
    block_pool::give({bottom, bottom + oldest});
    top = std::shift_left(bottom, top, oldest);
    floor = bottom;
  }
  *top++ = block;
}

void* allocate_block(std::size_t index) {
  frame_cache::level& level = this_cache->levels[index];
  if (level.top == level.floor) [[unlikely]]
    return refill_and_allocate(index);
  return *--level.top;
}

void free_block(void* block, std::size_t index) noexcept {
  frame_cache::level& level = this_cache->levels[index];
  if (level.top == level.ceiling) [[unlikely]]
    return flush_and_free(block, index);
  *level.top++ = block;
}

}  // namespace

[[gnu::noinline]] void* allocate_other_frame(std::size_t size) {
  return size <= largest_block ? allocate_block(frame_class(size)) : allocate_large_frame(size);
}

[[gnu::noinline]] void free_other_frame(void* frame, std::size_t size) noexcept {
  if (size <= largest_block) return free_block(frame, frame_class(size));
  return heap_is_checked() ? ::operator delete(frame) : free_large_frame(frame, size);
}

[[gnu::noinline]] void* allocate_record(std::size_t size) { return allocate_block(record_class(size)); }

[[gnu::noinline]] void free_record(void* record, std::size_t size) noexcept {
  std::atomic_ref(*static_cast<std::uint32_t*>(record)).store(0, std::memory_order_relaxed);  // see `block_use`
  free_block(record, record_class(size));
}

}  // namespace plait::detail
