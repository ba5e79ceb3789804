#include "jobs/shutdown.hpp"

#include <plait/runtime/lowlevel/after_fork.hpp>
#include <plait/runtime/lowlevel/backoff.hpp>

#include "jobs/pool_core.hpp"
#include "os/guarded.hpp"

namespace plait::detail {
namespace {

using pool_list = lowlevel::intrusive_list<pool_listing>;
constinit guarded<pool_list> pools;
constinit std::uint8_t generation = 0;

[[gnu::constructor]] void mend_pools_after_fork() {
  lowlevel::after_fork([] {
    ++generation;
    const pool_list inherited = std::exchange(*pools.seize(), {});
    for (pool_listing* each = inherited.front(); each != nullptr; each = pool_list::after(*each))
      each->pool->mark_inherited();
  });
}

/// A pool of `target` that has not been told of `stage`, with the caller as its visitor; null if there is none.
pool_listing* visit_next(const scheduler& target, pool_stage stage) noexcept {
  const auto listed = pools.lock();
  for (pool_listing* each = listed->front(); each != nullptr; each = pool_list::after(*each)) {
    if (each->runtime_serial != target.serial() || each->told >= stage) continue;
    each->told = stage;
    each->visitors.fetch_add(1, std::memory_order_relaxed);
    return each;
  }
  return nullptr;
}

}  // namespace

std::uint8_t process_generation() noexcept { return generation; }

void list_pool(pool_core& pool, const scheduler& target) noexcept {
  pool.listing.pool = &pool;
  pool.listing.runtime_serial = target.serial();
  pools.lock()->push_back(pool.listing);
  if (target.stopping()) pool.advance_to(pool_stage::closed);
}

void unlist_pool(pool_core& pool) noexcept {
  pools.lock()->remove(pool.listing);
  for (lowlevel::backoff waiting; pool.listing.visitors.load(std::memory_order_acquire) != 0;) waiting.pause();
}

void advance_pools(const scheduler& target, pool_stage stage) noexcept {
  while (pool_listing* each = visit_next(target, stage)) {
    each->pool->advance_to(stage);
    each->visitors.fetch_sub(1, std::memory_order_release);
  }
}

}  // namespace plait::detail
