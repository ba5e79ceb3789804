#pragma once

#include <plait/runtime/detail/context.hpp>

#include <array>
#include <string>
#include <string_view>

namespace plait {

inline constexpr std::size_t wait_reason_count = static_cast<std::size_t>(wait_reason::other) + 1;

/// The enumerator's name.
std::string_view to_string(wait_reason reason) noexcept;

/// How long tasks were ready to run before they did. Every wait is measured while they are rare; under load, each
/// measured wait counts for those that were passed over.
struct wait_histogram {
  /// In seconds.
  static constexpr std::array bounds{1e-6, 3e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 0.1, 0.3, 1.0, 3.0};

  /// The waits up to each bound and above the one before. The last has those above every bound.
  std::array<std::uint64_t, bounds.size() + 1> counts{};
  double total_seconds = 0;
};

/// What interrupts a task that computes.
enum class preemption_clock : std::uint8_t {
  none,        // preemption is off, or the system refuses both timers: such a task loses its processor, and runs on
  cpu_timer,   // the monitor takes its processor, and a POSIX timer stops it at the kernel's next tick
  perf_event,  // it stops itself within a time slice or two
};
std::string_view to_string(preemption_clock clock) noexcept;

/// A runtime's figures. They are read one after another while it runs, so they need not add up exactly.
struct runtime_stats {
  // Counters, since the runtime was made.
  std::uint64_t tasks_spawned = 0;  // by `spawn`; these two leave out the children of scopes and combinators
  std::uint64_t tasks_finished = 0;
  std::uint64_t steals = 0;             // times that a processor took work from another
  std::uint64_t handoffs = 0;           // processors taken from blocked threads
  std::uint64_t preemptions = 0;        // and from computing ones
  std::uint64_t early_handoffs = 0;     // processors given up as a marked call began, because such calls have been slow
  std::uint64_t held_back = 0;          // times that a job waited for long ones that were submitted with it
  std::uint64_t steal_backoffs = 0;     // times that a thief found only work that was not worth moving
  std::uint64_t owner_only_phases = 0;  // times that a processor with very short tasks shut thieves out

  // Gauges.
  preemption_clock clock = preemption_clock::none;
  int procs = 0;
  int idle_procs = 0;
  int threads = 0;  // workers
  int spinning_threads = 0;
  int idle_threads = 0;
  std::size_t global_queue = 0;
  std::size_t local_queues = 0;
  std::size_t active_tasks = 0;                                // running or runnable, children included
  std::array<std::size_t, wait_reason_count> waiting_tasks{};  // by `wait_reason`

  wait_histogram scheduler_wait;
};

/// In Prometheus's text format, version 0.0.4.
std::string to_prometheus(const runtime_stats& stats);

/// For the calling task's runtime: `runtime::stats` and `runtime::dump`. They throw `std::logic_error` outside a task.
namespace this_runtime {
runtime_stats stats();
std::string dump();
}  // namespace this_runtime

}  // namespace plait
