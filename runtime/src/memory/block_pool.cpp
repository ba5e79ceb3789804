#include "memory/block_pool.hpp"

#include "memory/slabs.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace plait::detail {

/// The head of a slab, which its blocks follow.
struct alignas(64) slab : lowlevel::list_links {
  block_pool* pool;  // the last to use it; null in fresh pages
  std::uint32_t block_size;
  std::uint32_t reciprocal;  // of the size, times 2^32
  std::uint32_t capacity;
  std::uint32_t free_count;
  std::uint32_t generation;  // of its pool
  std::array<std::uint64_t, slab_size / block_pool::smallest / 64> free_bits;

  static slab& of(void* block) noexcept {
    return *reinterpret_cast<slab*>(static_cast<std::byte*>(block) -
                                    reinterpret_cast<std::uintptr_t>(block) % slab_size);
  }
  std::byte* block(std::size_t index) noexcept { return reinterpret_cast<std::byte*>(this + 1) + index * block_size; }
};

slab* block_pool::create_slab(std::size_t block_size, block_use use) noexcept {
  auto* made = static_cast<slab*>(take_slab(use == block_use::essential));
  if (made == nullptr) return nullptr;
  const bool foreign_contents = made->pool != nullptr && made->pool != this;
  made->pool = this;
  made->generation = generation_;
  made->block_size = static_cast<std::uint32_t>(block_size);
  made->reciprocal = static_cast<std::uint32_t>(UINT32_MAX / block_size + 1);
  made->capacity = made->free_count = static_cast<std::uint32_t>((slab_size - sizeof(slab)) / block_size);
  made->free_bits.fill(0);
  std::fill_n(made->free_bits.begin(), made->capacity / 64, ~std::uint64_t{0});
  made->free_bits[made->capacity / 64] = (std::uint64_t{1} << made->capacity % 64) - 1;
  if (use == block_use::walkable) {
    for (std::size_t i = 0; foreign_contents && i < made->capacity; ++i) std::memset(made->block(i), 0, 4);
    list_slab(made);
  }
  return made;
}

std::size_t block_pool::take(std::span<void*> blocks, std::size_t block_size, block_use use) noexcept {
  slab* fresh = nullptr;
  for (;;) {
    {
      const auto with_room = with_room_.lock();
      if (fresh != nullptr) with_room->push_front(*fresh);
      auto out = blocks.rbegin();
      for (slab* from = with_room->front(); from != nullptr && out != blocks.rend(); from = with_room->front()) {
        for (std::size_t word = 0; from->free_count > 0 && out != blocks.rend(); ++word) {
          std::uint64_t bits = from->free_bits[word];
          for (; bits != 0 && out != blocks.rend(); bits &= bits - 1, --from->free_count) {
            *out++ = from->block(word * 64 + static_cast<std::size_t>(std::countr_zero(bits)));
          }
          from->free_bits[word] = bits;
        }
        if (from->free_count == 0) with_room->remove(*from);
      }
      if (out != blocks.rbegin()) return static_cast<std::size_t>(out - blocks.rbegin());
    }
    fresh = create_slab(block_size, use);
    if (fresh == nullptr) return 0;
  }
}

void block_pool::give(std::span<void* const> blocks) noexcept {
  lowlevel::intrusive_list<slab> emptied;
  for (auto next = blocks.begin(); next != blocks.end();) {
    block_pool& pool = *slab::of(*next).pool;
    const auto with_room = pool.with_room_.lock();
    for (; next != blocks.end() && slab::of(*next).pool == &pool; ++next) {
      slab& to = slab::of(*next);
      if (to.generation != pool.generation_) continue;
      const std::size_t index =
          static_cast<std::size_t>(static_cast<std::byte*>(*next) - to.block(0)) * to.reciprocal >> 32;
      to.free_bits[index / 64] |= std::uint64_t{1} << index % 64;
      if (to.free_count++ == 0) with_room->push_back(to);
      if (to.free_count == to.capacity) {
        with_room->remove(to);
        emptied.push_back(to);
      }
    }
  }
  while (slab* empty = emptied.pop_front()) give_slab(empty);
}

bool visit_walkable_slab(std::size_t& cursor, const std::function<void(void*)>& visit) noexcept {
  auto each_block = [&](slab& in) {
    for (std::size_t i = 0; i < in.capacity; ++i) visit(in.block(i));
  };
  const auto call = [](void* in, void* f) { (*static_cast<decltype(each_block)*>(f))(*static_cast<slab*>(in)); };
  return visit_listed_slab(cursor, call, &each_block);
}

slab_layout layout_of_slab() noexcept {
  const slab sample{};
  return {sizeof sample,
          reinterpret_cast<std::uintptr_t>(&sample.block_size) - reinterpret_cast<std::uintptr_t>(&sample)};
}

}  // namespace plait::detail
