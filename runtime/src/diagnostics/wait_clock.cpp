#include "diagnostics/wait_clock.hpp"

#include <plait/runtime/lowlevel/after_fork.hpp>
#include <plait/runtime/lowlevel/spin_lock.hpp>

#include "probes/probes.hpp"
#include "task/task_walk.hpp"

#include <memory>

namespace plait::detail {
namespace {

constinit lowlevel::spin_lock sweeping;

[[gnu::constructor]] void mend_wait_clock_after_fork() {
  lowlevel::after_fork([] {
    std::construct_at(&sweeping);
    note_monitor_absence();
  });
}

/// Makes the fine stamps reach to `now`.
void sweep_stamps(std::int64_t now) noexcept {
  const lowlevel::spin_guard guard(sweeping);
  const std::int64_t oldest = wait_clock.oldest;
  if (oldest < 0) return wait_clock.oldest.store(std::max<std::int64_t>(stamp_scale::oldest_after_sweep(now), 0));
  const stamp_scale scale(oldest);
  if (scale.reaches(now)) return;
  for_each_live_record([&scale, now](task_record& task) {
    std::uint16_t seen = task.site.stamp().load(std::memory_order_relaxed);
    // If this fails, the task has just begun another wait.
    if (const std::uint16_t coarse = scale.swept(seen, now); coarse != seen)
      task.site.stamp().compare_exchange_strong(seen, coarse, std::memory_order_relaxed);
  });
  wait_clock.oldest = stamp_scale::oldest_after_sweep(now);
}

std::int64_t ticks_at(nanos time) noexcept {
  const std::int64_t now = time / stamp_scale::tick;
  if (const std::int64_t oldest = wait_clock.oldest; oldest < 0 || !stamp_scale(oldest).reaches(now)) sweep_stamps(now);
  if (wait_clock.latest.load(std::memory_order_relaxed) < now) wait_clock.latest.store(now, std::memory_order_relaxed);
  return now;
}

void publish_stamp(std::int32_t stamp) noexcept {
  // Every worker has its cache line, and keeps that until the next tick.
  if (published_stamp.load(std::memory_order_relaxed) != stamp) published_stamp.store(stamp, std::memory_order_relaxed);
}

}  // namespace

alignas(cache_line) constinit std::atomic<std::int32_t> published_stamp{-1};
constinit wait_clock_state wait_clock;

std::int64_t read_wait_clock() noexcept { return ticks_at(coarse_now()); }

[[gnu::noinline]] std::uint16_t read_stamp() noexcept { return stamp_scale::fine(read_wait_clock()); }

std::int64_t parked_since(task_record& task) noexcept {
  const std::int64_t now = read_wait_clock();
  const lowlevel::spin_guard guard(sweeping);
  return stamp_scale(wait_clock.oldest).time_of(task.site.stamp().load(std::memory_order_relaxed), now);
}

void note_monitor_look() noexcept { publish_stamp(read_stamp()); }
void note_monitor_absence() noexcept { publish_stamp(-1); }

}  // namespace plait::detail
