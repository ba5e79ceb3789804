// Searching for work on other processors.
//
// Moving a task costs several cache misses, and so does each message to it afterwards: two cores can be far slower than
// one. So a thief takes only work that is still waiting at a second look, and notes whether the theft kept it busy.
// When it did not, the thief naps for longer and longer between looks. It still counts as searching then, so the busy
// processor wakes nobody, and a nap is the longest that stranded work can wait.
#include "scheduler.hpp"

#include <numeric>

namespace plait::detail {
namespace {

constexpr nanos spin_limit = 20 * microsecond;
constexpr nanos look_interval = microsecond;
constexpr nanos second_look = 3 * microsecond;
constexpr nanos worthwhile = 30 * microsecond;      // how long stolen tasks must keep the thief busy
constexpr nanos worthwhile_fork = 2 * microsecond;  // offers share nothing with their maker's other tasks
constexpr nanos shortest_rest = 25 * microsecond;
constexpr nanos longest_rest = 400 * microsecond;

void lengthen_rest(theft_history& thefts) noexcept {
  thefts.rest = std::clamp(2 * thefts.rest, shortest_rest, longest_rest);
}

std::uint32_t total_ticks(std::span<processor* const> processors) noexcept {
  std::uint32_t total = 0;
  for (const processor* each : processors) total += each->tick.load(std::memory_order_relaxed);
  return total;
}

/// Every index below `count` once, from a random start with a random stride.
class random_order {
 public:
  explicit random_order(std::size_t count) noexcept : count_(count) {
    const auto random = static_cast<std::size_t>(monotonic_now()) * 0x9E3779B97F4A7C15 >> 32;
    position_ = random % count;
    stride_ = random / count % count + 1;
    while (std::gcd(stride_, count) != 1) ++stride_;
  }
  std::size_t next() noexcept { return position_ = (position_ + stride_) % count_; }

 private:
  std::size_t count_;
  std::size_t position_;
  std::size_t stride_;
};

}  // namespace

bool worker::steal_from(processor& victim, processor& home) noexcept {
  const std::uint32_t tick = victim.tick.load(std::memory_order_relaxed);
  const std::uint32_t ring_end = victim.ring.tail();
  const std::int64_t forks_end = victim.forks.bottom();
  const bool still_stuck = std::exchange(thefts_.last_victim, &victim) == &victim &&
                           std::exchange(thefts_.last_victim_tick, tick) == tick && thefts_.rest > 0;
  if (thefts_.rest > 0 || victim.forks.empty()) spin_until(monotonic_now() + second_look);
  const auto took = [&](nanos pays_in) {
    thefts_.pays_after = monotonic_now() + pays_in;
    return true;
  };

  if (victim.forks.top() < forks_end) {
    if (task_record* task = victim.forks.steal()) {
      home.ring.push(task);
      return took(worthwhile_fork);
    }
  }
  if (task_ring::precedes(victim.ring.head(), ring_end)) {
    task_batch tasks;
    const bool urgent = task_ring::precedes(victim.ring.head(), victim.urgent_until.load(std::memory_order_relaxed));
    if (const std::size_t count = victim.ring.take_half(tasks)) {
      for (task_record* task : std::span(tasks).first(count)) home.ring.push(task);
      if (urgent) home.urgent_until.store(home.ring.tail(), std::memory_order_relaxed);
      return took(worthwhile);
    }
  }
  if (victim.tick.load(std::memory_order_relaxed) != tick) return false;
  if (task_record* task = victim.take_run_next()) {
    home.ring.push(task);
    return took(worthwhile);
  }
  if (!still_stuck || victim.calls.empty()) return false;
  perform(victim.calls);
  return true;
}

/// True if sockets or timers had work for it.
bool worker::nap(processor& home) noexcept {
  if (owner.hands.sleepers() > 0) {
    sleep_for(thefts_.rest);
    return false;
  }
  if (!owner.room.has_events(thefts_.rest)) return false;
  lowlevel::wake_list wakes;
  poll(wakes);
  return queue_woken(&home, wakes);
}

/// False if the worker should sleep, and true if it should look at its own and the shared queues again.
bool worker::search(processor& home) noexcept {
  const auto processors = owner.processors();
  const auto others_busy = [&] { return owner.procs() - owner.hands.idle() - std::max(owner.searching(), 1); };
  const bool expecting = std::exchange(fed_from_outside_, false);
  if (!searching_) {
    const int busy = owner.procs() - owner.hands.idle() - owner.searching() - 1;
    if ((busy <= 0 && !expecting) || 2 * owner.searching() > std::max(busy, 0)) return false;
    searching_ = true;
    owner.add_searchers(1);
  }

  nanos now = monotonic_now();
  if (const nanos pays_after = std::exchange(thefts_.pays_after, 0); pays_after != 0) {
    thefts_.eager = now >= pays_after;
    if (thefts_.eager) {
      thefts_.rest = 0;
    } else {
      lengthen_rest(thefts_);
    }
  }
  if (owner.room.poller() != nullptr) {
    lowlevel::wake_list wakes;
    poll(wakes);
    if (queue_woken(&home, wakes)) return true;
  }

  for (const nanos spin_end = now + (thefts_.eager || expecting ? spin_limit : 0);; now = monotonic_now()) {
    bool lively = false;
    if (thefts_.rest > 0 && others_busy() > 0) {
      const std::uint32_t before = total_ticks(processors);
      if (nap(home)) return true;
      // At this rate, being woken for each task would cost the others more than napping costs us.
      lively = total_ticks(processors) - before >= thefts_.rest / (2 * microsecond);
    } else if (now < spin_end) {
      spin_until(now + (expecting ? spin_limit / 2 : look_interval));
    }
    if (owner.has_shared_work() || owner.hands.threads_in_line()) return true;
    if (home.index >= owner.procs()) return false;

    random_order order(processors.size());
    for (std::size_t left = processors.size(); left > 0; --left) {
      processor& victim = *processors[order.next()];
      if (!victim.has_work()) continue;
      if (steal_from(victim, home)) return true;
      lively = true;
    }
    if (lively) {
      if (now >= spin_end || thefts_.rest > 0) lengthen_rest(thefts_);
    } else if (now >= spin_end || thefts_.rest > 0) {
      thefts_.rest = 0;
      thefts_.eager = false;
      return false;
    }
  }
}

}  // namespace plait::detail
