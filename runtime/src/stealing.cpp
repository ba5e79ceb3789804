// Searching for work on other processors.
//
// Moving a task costs several cache misses, and so does each message to it afterwards: two cores can be far slower than
// one. So a thief takes only work that is still waiting at a second look, and notes whether the theft kept it busy.
// When it did not, the thief naps for longer and longer between looks. It still counts as searching then, so the busy
// processor wakes nobody, and a nap is the longest that stranded work can wait. It also abstains for longer and
// longer, but only while that processor is getting briskly through a queue that has not grown.
#include "observe/hooks.hpp"
#include "scheduler.hpp"

#include <numeric>

namespace plait::detail {
namespace {

constexpr nanos spin_limit = 20 * microsecond;
constexpr nanos look_interval = microsecond;
constexpr nanos second_look = 3 * microsecond;
constexpr nanos worthwhile = 30 * microsecond;      // how long stolen tasks must keep the thief busy
constexpr nanos worthwhile_fork = 2 * microsecond;  // offers share nothing with their maker's other tasks
constexpr nanos clash_cost = microsecond;           // time spent fighting over a lock, by both sides, is no gain
constexpr nanos least_clash_cost = 250;
constexpr nanos brisk_switch = 20 * microsecond;
constexpr nanos longest_abstinence = 20 * millisecond;
constexpr nanos shortest_rest = 25 * microsecond;
constexpr nanos longest_rest = 400 * microsecond;

void lengthen_rest(theft_history& thefts) noexcept {
  thefts.rest = std::clamp(2 * thefts.rest, shortest_rest, longest_rest);
}

void judge_last_theft(theft_history& thefts, nanos now) noexcept {
  const nanos pays_after = std::exchange(thefts.pays_after, 0);
  if (pays_after == 0) return;
  thefts.eager = now >= pays_after + current.clashes * clash_cost;
  if (thefts.eager) {
    thefts.rest = thefts.abstinence = 0;
    return;
  }
  lengthen_rest(thefts);
  const nanos lost = std::min<nanos>(current.clashes * clash_cost, now - thefts.stole_at);
  thefts.abstinence = std::min(std::max({2 * thefts.abstinence, 64 * lost, shortest_rest}), longest_abstinence);
}

/// Whether to leave the `queued` tasks of the last victim, which has made so many `switches` during one nap.
bool abstains(const theft_history& thefts, std::uint32_t switches, std::uint32_t queued) noexcept {
  return thefts.rest > 0 && switches * brisk_switch > thefts.rest && queued <= 2 * thefts.queue_seen + 128 &&
         monotonic_now() < thefts.stole_at + thefts.abstinence;
}

std::uint32_t total_ticks(std::span<processor* const> processors) noexcept {
  std::uint32_t total = 0;
  for (const processor* each : processors) total += each->tick.load(std::memory_order_relaxed);
  return total;
}

/// A thief's stay behind a processor's gate.
class visit {
 public:
  explicit visit(processor& victim) noexcept : victim_(victim) {
    victim.gate.arrive();
    const nanos start = monotonic_now();
    victim.last_theft.store(start, std::memory_order_relaxed);
    while (!admitted() && monotonic_now() - start < look_interval) cpu_relax();
    if (admitted()) return;
    // After the fence, a holder that opens its bracket sees us. So it is enough to find it outside once.
    heavy_fence();
    for (const nanos limit = monotonic_now() + spin_limit; !admitted() && monotonic_now() < limit; cpu_relax()) {
      const worker* holder = victim.holder.load(std::memory_order_acquire);
      if (holder != nullptr && holder->depth.load(std::memory_order_acquire) == 0) victim.gate.open();
    }
  }
  visit(const visit&) = delete;
  visit& operator=(const visit&) = delete;
  ~visit() { victim_.gate.leave(); }

  /// False if the kernel has stopped the holder inside its bracket.
  bool admitted() const noexcept { return !victim_.gate.is_shut(); }

 private:
  processor& victim_;
};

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
  const std::uint32_t waiting = victim.ring.size();
  const std::uint32_t ring_end = victim.ring.tail();
  const std::int64_t forks_end = victim.forks.bottom();
  const bool same_victim = std::exchange(thefts_.last_victim, &victim) == &victim;
  const std::uint32_t switches = tick - std::exchange(thefts_.last_victim_tick, tick);
  const bool still_stuck = switches == 0 && same_victim && thefts_.rest > 0;
  if (same_victim && victim.forks.empty() && abstains(thefts_, switches, waiting)) return false;
  if (thefts_.rest > 0 || victim.forks.empty()) spin_until(monotonic_now() + second_look);

  const bool old_fork = !victim.forks.empty() && victim.forks.top() < forks_end;
  const bool old_task = task_ring::precedes(victim.ring.head(), ring_end);
  const bool stuck = victim.tick.load(std::memory_order_relaxed) == tick;
  if (!old_fork && !old_task && !(stuck && (still_stuck || victim.has_tasks()))) return false;
  {
    const visit inside(victim);
    if (!inside.admitted()) return false;
    const auto took = [&](task_record* task, nanos pays_in) {
      if (task == nullptr) return false;
      home.ring.push(task);
      note_steal(victim, home);
      thefts_.queue_seen = waiting;
      thefts_.stole_at = monotonic_now();
      thefts_.pays_after = thefts_.stole_at + pays_in;
      current.clashes = 0;
      return true;
    };
    if (old_fork && took(victim.forks.steal(), worthwhile_fork)) return true;

    task_batch tasks;
    const bool urgent = victim.has_urgent_tasks();
    if (const std::size_t count = old_task ? victim.ring.take_half(tasks) : 0) {
      for (task_record* task : std::span(tasks).first(count - 1)) home.ring.push(task);
      if (urgent) home.urgent_until.store(home.ring.tail() + 1, std::memory_order_relaxed);
      return took(tasks[count - 1], worthwhile);
    }
    if (victim.tick.load(std::memory_order_relaxed) != tick) return false;
    if (took(victim.take_run_next(false), worthwhile)) return true;
  }
  if (!still_stuck || victim.calls.empty()) return false;
  perform(victim.calls);
  return true;
}

/// Sets `declined` if some processor had work that was not worth taking yet.
bool worker::steal_from_any(processor& home, bool& declined) noexcept {
  const auto processors = owner.processors();
  random_order order(processors.size());
  for (std::size_t left = processors.size(); left > 0; --left) {
    processor& victim = *processors[order.next()];
    if (!victim.needs_searcher()) continue;
    if (steal_from(victim, home)) return true;
    declined = true;
  }
  return false;
}

/// False if there is nobody to take from, or enough are searching already.
bool worker::start_searching(bool expecting) noexcept {
  if (searching_) return true;
  const int busy = owner.procs() - owner.hands.idle() - owner.searching() - 1;
  if ((busy <= 0 && !expecting) || 2 * owner.searching() > std::max(busy, 0)) return false;
  owner.add_searchers(1);
  return searching_ = true;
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

/// Gives stolen tasks back if they spend their time fighting over locks with those that stayed. True if it has.
bool worker::retreat(processor& home) noexcept {
  const nanos now = monotonic_now();
  if (now < thefts_.pays_after || current.clashes * least_clash_cost < now - thefts_.stole_at ||
      !start_searching(false))
    return false;
  judge_last_theft(thefts_, now);
  home.gate.open();
  owner.share_out(home);
  nap(home);  // it takes whatever nobody else has by then
  return true;
}

/// False if the worker should sleep, and true if it should look at its own and the shared queues again.
bool worker::search(processor& home) noexcept {
  const auto processors = owner.processors();
  const auto others_busy = [&] { return owner.procs() - owner.hands.idle() - std::max(owner.searching(), 1); };
  const bool expecting = std::exchange(fed_from_outside_, false);
  if (!start_searching(expecting)) return false;
  nanos now = monotonic_now();
  judge_last_theft(thefts_, now);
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

    if (steal_from_any(home, lively)) return true;
    if (now < spin_end && thefts_.rest == 0) continue;
    if (!lively) break;
    lengthen_rest(thefts_);
  }
  thefts_.rest = 0;
  thefts_.eager = false;
  return false;
}

}  // namespace plait::detail
