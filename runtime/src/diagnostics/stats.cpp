#include "diagnostics/stats.hpp"

#include <plait/runtime/runtime.hpp>

#include "probes/probes.hpp"
#include "scheduler/worker.hpp"
#include "task/task_walk.hpp"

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
constinit thread_local sampling_pace pace;

wait_sample& sample_of(const task_record& task) noexcept {
  return samples[hash_bits(reinterpret_cast<std::uintptr_t>(&task), sample_bits)];
}

preemption_clock clock_in_use(scheduler& owner) noexcept {
  if (!owner.config().preemption) return preemption_clock::none;
  owner.alert().probe_precise_timers();
  if (owner.alert().has_precise_timers()) return preemption_clock::perf_event;
  return owner.alert().has_coarse_timers() ? preemption_clock::cpu_timer : preemption_clock::none;
}

}  // namespace

[[gnu::noinline]] scheduler& observed_scheduler(const char* name) {
  if (current.self == nullptr) {
    throw_misuse((std::string("this_runtime::") + name + " was called outside a task: use runtime::" + name).c_str());
  }
  return current.self->shared();
}

void begin_sample(task_record& task) noexcept {
  constexpr nanos wanted_gap = 100 * microsecond;
  constexpr nanos longest_stride = 4093;
  const nanos now = monotonic_now();
  const nanos gap = std::max<nanos>(now - std::exchange(pace.last, now), 1);
  pace.owed += static_cast<std::uint64_t>(pace.stride);
  // Odd, or of two tasks that wake each other only one would be seen.
  pace.stride = std::min({pace.stride * wanted_gap / gap, 2 * pace.stride, longest_stride}) | 1;
  until_sample = static_cast<int>(pace.stride) - 1;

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

  processor_counters& counted = current.self->hold().last_processor()->counters();
  const auto bucket = std::ranges::lower_bound(wait_histogram::bounds, seconds) - wait_histogram::bounds.begin();
  counted.waits[static_cast<std::size_t>(bucket)].fetch_add(weight, std::memory_order_relaxed);
  counted.waited_seconds.fetch_add(seconds * static_cast<double>(weight), std::memory_order_relaxed);
}

runtime_stats read_stats(scheduler& owner, bool count_tasks) {
  const processor_pool& pool = owner.pool();
  global_queue& global = owner.global();
  const auto [spawned, finished] = owner.roots().totals();
  runtime_stats stats{.tasks_spawned = spawned,
                      .tasks_finished = finished,
                      .handoffs = pool.counts().handoffs,
                      .preemptions = pool.counts().preemptions,
                      .early_handoffs = owner.alert().early_handoffs(),
                      .steal_backoffs = owner.searching().backoffs(),
                      .clock = clock_in_use(owner),
                      .procs = pool.procs(),
                      .idle_procs = pool.idle(),
                      .threads = pool.threads().threads(),
                      .spinning_threads = std::max(owner.searching().count(), 0),
                      .idle_threads = pool.sleepers() + pool.spares(),
                      .global_queue = global.size(task_class::woken) + global.size(task_class::ordinary) +
                                      global.size(task_class::background)};
  for (processor* each : pool.processors()) {
    const processor_counters& counted = each->counters();
    stats.local_queues += each->queue().size();
    stats.steals += counted.steals;
    stats.held_back += counted.held_back;
    stats.owner_only_phases += counted.owner_only_phases;
    auto& counts = stats.scheduler_wait.counts;
    std::ranges::transform(counts, counted.waits, counts.begin(), std::plus());
    stats.scheduler_wait.total_seconds += counted.waited_seconds;
  }
  if (!count_tasks) return stats;
  for_each_task_status(owner.id(), [&](std::uint32_t seen) {
    ++((seen & status::parked) != 0 ? stats.waiting_tasks.at(static_cast<std::size_t>(status::reason_in(seen)))
                                    : stats.active_tasks);
  });
  return stats;
}

}  // namespace detail

std::string_view to_string(wait_reason reason) noexcept {
  constexpr std::array<std::string_view, wait_reason_count> names{"none",  "timer", "network",  "channel", "lock",
                                                                  "event", "join",  "children", "select",  "other"};
  return names[std::min(static_cast<std::size_t>(reason), names.size() - 1)];
}

std::string_view to_string(preemption_clock clock) noexcept {
  constexpr std::array<std::string_view, 3> names{"none", "cpu_timer", "perf_event"};
  return names[std::min(static_cast<std::size_t>(clock), names.size() - 1)];
}

runtime_stats runtime::stats() const {
  scheduler_->require_own();
  return detail::read_stats(*scheduler_, true);
}

runtime_stats this_runtime::stats() { return detail::read_stats(detail::observed_scheduler("stats"), true); }

}  // namespace plait
