// How a runtime that shuts down reaches its pools. The list is the process's, because a pool may outlive its runtime.
#pragma once

#include <plait/runtime/lowlevel/list.hpp>

#include <atomic>
#include <cstdint>

namespace plait::detail {

class pool_core;
class scheduler;

enum class pool_stage : std::uint8_t {
  open,
  draining,   // its destructor waits for the jobs
  closed,     // its runtime waits for them; only they may submit more
  dropping,   // its runtime waits for the running ones only
  abandoned,  // nobody waits for those
};

/// A pool's place in the list.
struct pool_listing : lowlevel::list_links {
  pool_core* pool = nullptr;
  std::uint64_t runtime_serial = 0;
  pool_stage told = pool_stage::open;
  std::atomic<int> visitors{0};
};

/// A pool of a runtime that is stopping is closed at once.
void list_pool(pool_core& pool, const scheduler& target) noexcept;
/// Waits for whoever is telling the pool of a shutdown.
void unlist_pool(pool_core& pool) noexcept;

/// Differs between a process and the child that it forks.
std::uint8_t process_generation() noexcept;

/// Brings every pool of `target` to at least `stage`. Call it before waiting for the root tasks.
void advance_pools(const scheduler& target, pool_stage stage) noexcept;

}  // namespace plait::detail
