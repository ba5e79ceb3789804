#include "memory/slabs.hpp"

#include <plait/runtime/lowlevel/after_fork.hpp>

#include <sys/mman.h>

#include "os/guarded.hpp"
#include "os/sanitizers.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>

namespace plait::detail {
namespace {

constexpr std::size_t slabs_per_arena = 32;
constexpr std::size_t arena_size = slabs_per_arena * slab_size;  // one huge page
constexpr std::size_t most_arenas = std::size_t{1} << 17;        // 256 GiB
// A small program should not give its pages back and fault them in again.
constexpr std::size_t small_arenas = 2;

/// Huge pages begin where a partly used one would add no more than a quarter.
int page_advice(std::size_t arena_index) noexcept { return arena_index < 4 ? MADV_NOHUGEPAGE : MADV_HUGEPAGE; }

/// The masks have a bit for each slab.
struct arena {
  std::byte* base;
  std::uint32_t empty;
  std::uint32_t stale;  // empty, with its pages still in memory
  std::uint32_t listed;
};

struct slab_store {
  std::size_t arena_count = 0;
  std::size_t first_with_room = 0;  // no arena before it has an empty slab
  std::size_t empty_slabs = 0;
  std::size_t stale_slabs = 0;                          // outside the small arenas
  std::array<std::uint32_t, most_arenas> by_address{};  // indices of `arenas`, from the highest address down
  std::array<arena, most_arenas> arenas{};

  auto position_of(const std::byte* base) noexcept {
    return std::partition_point(by_address.begin(), by_address.begin() + arena_count,
                                [&](std::uint32_t index) { return arenas[index].base > base; });
  }

  /// The index of the arena, and the slab's bit.
  std::pair<std::size_t, std::uint32_t> find(void* slab) noexcept {
    const std::size_t offset = reinterpret_cast<std::uintptr_t>(slab) % arena_size;
    return {*position_of(static_cast<std::byte*>(slab) - offset), 1U << (offset / slab_size)};
  }

  /// Its system calls are made under the lock: whoever else wants a slab meanwhile has to wait for this arena anyway.
  bool grow() noexcept {
    if (arena_count == most_arenas) return false;
    void* mapped = mmap(nullptr, 2 * arena_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return false;
    // Keeping the upper end makes this arena adjoin the last, so that the kernel needs one mapping for both.
    const std::size_t before = arena_size - reinterpret_cast<std::uintptr_t>(mapped) % arena_size;
    std::byte* base = static_cast<std::byte*>(mapped) + before;
    munmap(mapped, before);
    if (before != arena_size) munmap(base + arena_size, arena_size - before);
    madvise(base, arena_size, page_advice(arena_count));
    show_to_leak_checker(base, arena_size);

    auto* const position = position_of(base);
    std::shift_right(position, by_address.begin() + arena_count + 1, 1);
    *position = static_cast<std::uint32_t>(arena_count);
    arenas[arena_count++] = {base, ~0U, 0, 0};
    empty_slabs += slabs_per_arena;
    return true;
  }
};

constinit guarded<slab_store> the_store;

/// The parent's slabs all count as taken. They stay listed, since their blocks may be in the thread's cache.
[[gnu::constructor]] void mend_store_after_fork() {
  lowlevel::after_fork([] {
    const auto store = the_store.seize();
    for (arena& each : std::span(store->arenas).first(store->arena_count)) each.empty = each.stale = 0;
    store->first_with_room = store->empty_slabs = store->stale_slabs = 0;
    const std::span order = std::span(store->by_address).first(store->arena_count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, std::greater(), [&](std::uint32_t index) { return store->arenas[index].base; });
  });
}

}  // namespace

void* take_slab(bool essential) noexcept {
  const auto store = the_store.lock();
  // A pointer in a queue takes at most a sixth of the size of what it points to.
  const std::size_t reserve = essential ? 0 : 4 + (store->arena_count * slabs_per_arena - store->empty_slabs) / 5;
  if (store->empty_slabs <= reserve && !store->grow()) return nullptr;
  while (store->arenas[store->first_with_room].empty == 0) ++store->first_with_room;

  arena& from = store->arenas[store->first_with_room];
  const auto index = static_cast<std::size_t>(std::countr_zero(from.empty));
  const std::uint32_t bit = 1U << index;
  if ((from.stale & bit) != 0) --store->stale_slabs;
  from.empty &= ~bit;
  from.stale &= ~bit;
  --store->empty_slabs;
  return from.base + index * slab_size;
}

void give_slab(void* slab) noexcept {
  const auto store = the_store.lock();
  const auto [index, bit] = store->find(slab);
  arena& to = store->arenas[index];
  to.empty |= bit;
  to.listed &= ~bit;
  if (index >= small_arenas) {
    to.stale |= bit;
    ++store->stale_slabs;
  }
  ++store->empty_slabs;
  store->first_with_room = std::min(store->first_with_room, index);
}

void list_slab(void* slab) noexcept {
  const auto store = the_store.lock();
  const auto [index, bit] = store->find(slab);
  store->arenas[index].listed |= bit;
}

bool visit_listed_slab(std::size_t& cursor, void (*visit)(void*, void*), void* argument) noexcept {
  const auto store = the_store.lock();
  for (; cursor < store->arena_count * slabs_per_arena; ++cursor) {
    const arena& in = store->arenas[cursor / slabs_per_arena];
    const std::size_t index = cursor % slabs_per_arena;
    if ((in.listed >> index & 1) == 0) continue;
    visit(in.base + index * slab_size, argument);
    ++cursor;
    return true;
  }
  return false;
}

store_layout layout_of_store() noexcept {
  const auto store = the_store.lock();
  return {&store->arena_count, store->arenas.data(), sizeof(arena), offsetof(arena, base), offsetof(arena, listed)};
}

bool slabs_need_trimming() noexcept {
  const auto store = the_store.lock();
  return store->stale_slabs >= slabs_per_arena;
}

void trim_slabs() noexcept {
  if (!slabs_need_trimming()) return;
  for (std::size_t index = small_arenas;; ++index) {
    // The slabs count as taken during the system calls, which are too long to make under the lock.
    std::uint32_t empty = 0;
    std::byte* base = nullptr;
    {
      const auto store = the_store.lock();
      if (index >= store->arena_count) return;
      const std::uint32_t stale = std::exchange(store->arenas[index].stale, 0);
      if (stale == 0) continue;
      base = store->arenas[index].base;
      // Not only the stale ones: a huge page has brought their neighbours into memory too.
      empty = std::exchange(store->arenas[index].empty, 0);
      store->stale_slabs -= static_cast<std::size_t>(std::popcount(stale));
      store->empty_slabs -= static_cast<std::size_t>(std::popcount(empty));
    }
    // Around one slab that stays in use, the kernel would in time fill a whole huge page again.
    madvise(base, arena_size, empty == ~0U ? page_advice(index) : MADV_NOHUGEPAGE);
    for (std::uint64_t rest = empty; rest != 0;) {
      const auto first = static_cast<std::size_t>(std::countr_zero(rest));
      const auto run = static_cast<std::size_t>(std::countr_one(rest >> first));
      madvise(base + first * slab_size, run * slab_size, MADV_DONTNEED);
      rest &= ~std::uint64_t{0} << (first + run);
    }
    const auto store = the_store.lock();
    store->arenas[index].empty |= empty;
    store->empty_slabs += static_cast<std::size_t>(std::popcount(empty));
    store->first_with_room = std::min(store->first_with_room, index);
  }
}

}  // namespace plait::detail
