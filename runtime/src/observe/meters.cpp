#include "observe/meters.hpp"

#include <plait/runtime/runtime.hpp>

#include "block_pool.hpp"
#include "observe/hooks.hpp"
#include "scheduler.hpp"

namespace plait {
namespace detail {
namespace {

struct wait_sample {
  std::atomic<const task_record*> task;
  nanos since;
  std::uint64_t weight;
};

struct sampling_pace {
  nanos last = 0;
  nanos stride = 1;
  std::uint64_t owed = 0;  // the weight of samples that found their place in the table taken
};

constexpr int sample_bits = 11;
constinit std::array<wait_sample, 1 << sample_bits> samples{};
[[gnu::tls_model("initial-exec")]] constinit thread_local sampling_pace pace;

wait_sample& sample_of(const task_record& task) noexcept {
  return samples[reinterpret_cast<std::uintptr_t>(&task) * 0x9E3779B97F4A7C15 >> (64 - sample_bits)];
}

}  // namespace

void begin_sample(task_record& task) noexcept {
  constexpr nanos wanted_gap = 100 * microsecond;
  constexpr nanos longest_stride = 4093;
  const nanos now = monotonic_now();
  const nanos gap = std::max<nanos>(now - std::exchange(pace.last, now), 1);
  pace.owed += static_cast<std::uint64_t>(pace.stride);
  // Odd, or of two tasks that wake each other only one would be seen.
  pace.stride = std::min({pace.stride * wanted_gap / gap, 2 * pace.stride, longest_stride}) | 1;
  current.until_sample = static_cast<int>(pace.stride) - 1;

  wait_sample& sample = sample_of(task);
  const task_record* none = nullptr;
  if (!sample.task.compare_exchange_strong(none, &task, std::memory_order_acquire)) return;
  sample.since = now;
  sample.weight = std::exchange(pace.owed, 0);
  task.status().fetch_or(status::sampled, std::memory_order_relaxed);
}

void end_sample(task_record& task) noexcept {
  task.status().fetch_and(~status::sampled, std::memory_order_relaxed);
  wait_sample& sample = sample_of(task);
  const double seconds = static_cast<double>(monotonic_now() - sample.since) / second;
  const std::uint64_t weight = sample.weight;
  sample.task.store(nullptr, std::memory_order_release);

  processor_meters& counted = current.self->last_processor()->counted;
  const auto bucket = std::ranges::lower_bound(wait_histogram::bounds, seconds) - wait_histogram::bounds.begin();
  counted.waits[static_cast<std::size_t>(bucket)].fetch_add(weight, std::memory_order_relaxed);
  counted.waited_seconds.fetch_add(seconds * static_cast<double>(weight), std::memory_order_relaxed);
}

runtime_stats read_stats(const scheduler& owner, bool count_tasks) {
  const meters& counted = owner.watch.meters;
  const auto [spawned, finished] = owner.root_tasks();
  runtime_stats stats{.tasks_spawned = spawned,
                      .tasks_finished = finished,

                      .handoffs = counted.handoffs,
                      .preemptions = counted.preemptions,
                      .procs = owner.procs(),
                      .idle_procs = owner.hands.idle(),
                      .threads = owner.crew.threads(),
                      .spinning_threads = std::max(owner.searching(), 0),
                      .idle_threads = owner.hands.sleepers() + owner.hands.spares(),
                      .global_queue = owner.global.size() + owner.backlog.size()};
  for (const processor* each : owner.processors()) {
    stats.local_queues += each->queue_length();
    stats.steals += each->counted.steals;
    auto& counts = stats.scheduler_wait.counts;
    std::ranges::transform(counts, each->counted.waits, counts.begin(), std::plus());
    stats.scheduler_wait.total_seconds += each->counted.waited_seconds;
  }
  if (!count_tasks) return stats;
  for_each_task_status(owner.id(), [&](std::uint32_t seen) {
    ++((seen & status::parked) != 0 ? stats.waiting_tasks.at(static_cast<std::size_t>(status::reason_in(seen)))
                                    : stats.active_tasks);
  });
  return stats;
}

}  // namespace detail

runtime_stats runtime::stats() const { return detail::read_stats(*scheduler_, true); }

runtime_stats this_runtime::stats() { return detail::read_stats(detail::observed_scheduler("stats"), true); }

}  // namespace plait
