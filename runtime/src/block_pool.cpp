#include "block_pool.hpp"

#include <plait/runtime/spawn.hpp>

#include "observe/layout.hpp"
#include "slabs.hpp"

#include <array>
#include <bit>

namespace plait::detail {

/// The head of a slab, which its blocks follow.
struct alignas(64) slab : lowlevel::list_links {
  block_pool* pool;  // the last to use it; null in fresh pages
  std::uint32_t block_size;
  std::uint32_t reciprocal;  // of the size, times 2^32
  std::uint32_t capacity;
  std::uint32_t free_count;
  std::array<std::uint64_t, slab_size / block_pool::smallest / 64> free_bits;

  static slab& of(void* block) noexcept {
    return *reinterpret_cast<slab*>(static_cast<std::byte*>(block) -
                                    reinterpret_cast<std::uintptr_t>(block) % slab_size);
  }
  std::byte* block(std::size_t index) noexcept { return reinterpret_cast<std::byte*>(this + 1) + index * block_size; }
  task_record& record(std::size_t index) noexcept { return *reinterpret_cast<task_record*>(block(index)); }
};

slab* block_pool::make_slab(std::size_t block_size, block_use use) noexcept {
  auto* made = static_cast<slab*>(take_slab(use == block_use::segments));
  if (made == nullptr) return nullptr;
  const bool foreign_contents = made->pool != nullptr && made->pool != this;
  made->pool = this;
  made->block_size = static_cast<std::uint32_t>(block_size);
  made->reciprocal = static_cast<std::uint32_t>(UINT32_MAX / block_size + 1);
  made->capacity = made->free_count = static_cast<std::uint32_t>((slab_size - sizeof(slab)) / block_size);
  made->free_bits.fill(0);
  std::fill_n(made->free_bits.begin(), made->capacity / 64, ~std::uint64_t{0});
  made->free_bits[made->capacity / 64] = (std::uint64_t{1} << made->capacity % 64) - 1;
  if (use == block_use::records) {
    for (std::size_t i = 0; foreign_contents && i < made->capacity; ++i) made->record(i).status_word = 0;
    list_slab(made);
  }
  return made;
}

std::size_t block_pool::take(std::span<void*> blocks, std::size_t block_size, block_use use) noexcept {
  slab* fresh = nullptr;
  for (;;) {
    {
      const lowlevel::spin_guard guard(lock_);
      if (fresh != nullptr) with_room_.push_front(*fresh);
      auto out = blocks.rbegin();
      for (slab* from = with_room_.front(); from != nullptr && out != blocks.rend(); from = with_room_.front()) {
        for (std::size_t word = 0; from->free_count > 0 && out != blocks.rend(); ++word) {
          std::uint64_t bits = from->free_bits[word];
          for (; bits != 0 && out != blocks.rend(); bits &= bits - 1, --from->free_count) {
            *out++ = from->block(word * 64 + static_cast<std::size_t>(std::countr_zero(bits)));
          }
          from->free_bits[word] = bits;
        }
        if (from->free_count == 0) with_room_.remove(*from);
      }
      if (out != blocks.rbegin()) return static_cast<std::size_t>(out - blocks.rbegin());
    }
    fresh = make_slab(block_size, use);
    if (fresh == nullptr) return 0;
  }
}

void block_pool::give(std::span<void* const> blocks) noexcept {
  lowlevel::intrusive_list<slab> emptied;
  for (auto next = blocks.begin(); next != blocks.end();) {
    block_pool& pool = *slab::of(*next).pool;
    const lowlevel::spin_guard guard(pool.lock_);
    for (; next != blocks.end() && slab::of(*next).pool == &pool; ++next) {
      slab& to = slab::of(*next);
      const std::size_t index =
          static_cast<std::size_t>(static_cast<std::byte*>(*next) - to.block(0)) * to.reciprocal >> 32;
      to.free_bits[index / 64] |= std::uint64_t{1} << index % 64;
      if (to.free_count++ == 0) pool.with_room_.push_back(to);
      if (to.free_count == to.capacity) {
        pool.with_room_.remove(to);
        emptied.push_back(to);
      }
    }
  }
  while (slab* empty = emptied.pop_front()) give_slab(empty);
}

void for_each_root_task(std::uint16_t runtime_id, const std::function<void(task_record&)>& visit,
                        const std::function<void(task_record&)>& drop) noexcept {
  struct pinned_tasks {
    std::uint16_t runtime_id;
    std::size_t count;
    std::array<task_record*, slab_size / sizeof(task_record)> tasks;
  } pinned{runtime_id, 0, {}};

  const auto pin = [](void* memory, void* argument) {
    auto& found = *static_cast<pinned_tasks*>(argument);
    auto& in = *static_cast<slab*>(memory);
    for (std::size_t i = 0; i < in.capacity; ++i) {
      task_record& task = in.record(i);
      std::uint32_t seen = task.status().load(std::memory_order_acquire);
      while ((seen & (status::root | status::done)) == status::root &&
             task.runtime_id().load(std::memory_order_relaxed) == found.runtime_id) {
        if (task.status().compare_exchange_weak(seen, seen + status::reference, std::memory_order_acquire)) {
          found.tasks[found.count++] = &task;
          break;
        }
      }
    }
  };
  for (std::size_t cursor = 0; visit_listed_slab(cursor, pin, &pinned); pinned.count = 0) {
    for (task_record* task : std::span(pinned.tasks).first(pinned.count)) {
      // The record may have passed to another runtime just before it was pinned.
      if (task->runtime_id().load(std::memory_order_relaxed) == runtime_id) visit(*task);
      drop(*task);
    }
  }
}

void for_each_task_status(std::uint16_t runtime_id, const std::function<void(std::uint32_t)>& visit) noexcept {
  auto look = [&](slab& in) {
    for (std::size_t i = 0; i < in.capacity; ++i) {
      const std::uint32_t seen = in.record(i).status().load(std::memory_order_acquire);
      if (seen >= status::reference && (seen & status::done) == 0 &&
          in.record(i).runtime_id().load(std::memory_order_relaxed) == runtime_id) {
        visit(seen);
      }
    }
  };
  const auto call = [](void* in, void* f) { (*static_cast<decltype(look)*>(f))(*static_cast<slab*>(in)); };
  for (std::size_t cursor = 0; visit_listed_slab(cursor, call, &look);) {
  }
}

std::string describe_slab_layout() {
  const slab sample{};
  return layout_fact("slab_head", sizeof sample) + layout_offset("slab_block_size", sample, sample.block_size);
}

}  // namespace plait::detail
