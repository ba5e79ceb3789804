#include "scheduler/thief.hpp"

#include "probes/probes.hpp"

#include <numeric>

namespace plait::detail {
namespace {

/// Every index below `count` once, from a random start with a random stride.
class random_order {
 public:
  explicit random_order(std::size_t count) noexcept : count_(count) {
    const std::size_t random = hash_bits(static_cast<std::uint64_t>(monotonic_now()), 32);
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

/// Waits for the victim to leave owner-only mode, or ends that mode for it. False if the kernel has stopped its holder
/// with the lease open.
bool gain_admission(const run_queue::thief& queue, processor& victim) noexcept {
  for (const nanos limit = monotonic_now() + microsecond; !queue.admitted() && monotonic_now() < limit;) cpu_relax();
  if (queue.admitted()) return true;
  // After the fence, a holder that opens its lease sees us. So it is enough to find the lease closed once.
  heavy_fence();
  for (const nanos limit = monotonic_now() + tuning::spin_limit; !queue.admitted() && monotonic_now() < limit;) {
    const holder* owner = victim.present_holder();
    if (owner != nullptr && owner->lease_is_closed()) victim.queue().share();
    cpu_relax();
  }
  return queue.admitted();
}

}  // namespace

/// With `source::none`, it takes the task in the `next` slot, if the victim's `switch_count` has not changed.
bool thief::take(processor& victim, source from, std::uint32_t switch_count) noexcept {
  std::array<runnable, tuning::ring_capacity / 2> buffer;
  std::span<runnable> taken;
  {
    const run_queue::thief queue(victim.queue());
    if (!gain_admission(queue, victim)) return false;
    if (from != source::none) {
      // Jobs that have not started may prove long, and should then start in order. So it takes few at first.
      const auto few = std::min(2 * static_cast<std::size_t>(home_.state().round_limit) - 1, buffer.size());
      taken = queue.take(from, std::span(buffer).first(queue.begins_unstarted(from) ? few : buffer.size()));
    } else if (victim.switch_count() == switch_count) {
      buffer.front() = queue.take_next();
      taken = std::span(buffer).first(buffer.front() ? 1 : 0);
    }
  }
  if (taken.empty()) return false;
  const nanos now = monotonic_now();
  victim.note_relief(now);
  if (from == source::offers) {
    home_.state().theft_pays_at = now + tuning::steal_delay / 2;
  } else if (from != source::woken && !is_submission(taken.front().submission())) {
    home_.state().theft_pays_at = now + 2 * tuning::spin_limit;
  }
  note_steal(victim.index(), home_->index());
  add_unshared(home_->counters().steals, 1);
  const enqueuer local(shared_, home_);
  for (const runnable task : taken) from == source::woken ? local.push_woken(task) : local.push_ready(task);
  return true;
}

bool thief::steal_from(processor& victim) noexcept {
  const std::uint32_t switch_count = victim.switch_count();
  const run_queue::mark ends = victim.queue().mark_ends();
  const nanos now = monotonic_now();
  // A run of parallel loops would lose much of each to the delay.
  if (shared_.searching().is_eager() && victim.queue().has(source::offers))
    return take(victim, source::offers, switch_count);
  const bool has_only_next = victim.queue().has_next() && victim.queue().size() == 1;
  spin_until(now + (has_only_next ? tuning::next_steal_delay : tuning::steal_delay));

  const source from = victim.queue().waiting_since(ends);
  const bool stuck = victim.switch_count() == switch_count;
  if ((from != source::none || (stuck && victim.queue().has_next())) && take(victim, from, switch_count)) return true;
  if (!stuck || victim.calls().empty() || victim.round_age(now) < 2 * tuning::maintenance_period) return false;
  for (lowlevel::deferred_call* call = victim.calls().take(); call != nullptr;)
    home_->calls().push(*std::exchange(call, call->next_call));
  return true;
}

bool thief::steal_from_any() noexcept {
  const auto processors = shared_.pool().processors();
  random_order order(processors.size());
  for (std::size_t left = processors.size(); left > 0; --left) {
    processor& victim = *processors[order.next()];
    if (!victim.needs_searcher()) continue;
    if (steal_from(victim)) return true;
    saw_activity_ = true;
  }
  return false;
}

bool thief::search() noexcept {
  const processor_pool& pool = shared_.pool();
  searchers& searching = shared_.searching();
  // Tasks that soon wait for those that they have left are better off beside them, and so are tiny branches.
  if (const nanos pays_at = std::exchange(home_.state().theft_pays_at, 0); pays_at != 0) {
    if (monotonic_now() < pays_at) {
      searching.back_off(true);
      return false;
    }
    searching.note_success();
  }
  const std::uint32_t switches = pool.total_switches();
  const nanos end = monotonic_now() + (searching.is_eager() ? tuning::spin_limit : 0);
  do {
    if (steal_from_any()) {
      if (home_.state().theft_pays_at == 0) searching.note_success();
      return true;
    }
    if (pool.procs() - pool.idle() <= searching.count()) break;  // nobody is left to queue anything
    spin_until(monotonic_now() + microsecond);
    if (searching.has_shared_work() || pool.has_stopped_threads()) return true;
  } while (monotonic_now() < end);
  // A processor that switches within a microsecond would wake us again at once, though its queue was empty just now.
  searching.back_off(saw_activity_ || pool.total_switches() != switches);
  return false;
}

}  // namespace plait::detail
