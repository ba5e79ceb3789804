// Work of a known length, and the workloads that are made of it, for plait and its C++ peers.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>

#include "support/measure.hpp"

namespace benchmarks {

/// Runs a chain of `steps` dependent multiplications. The Go and Tokio peers run the same chain.
void compute(std::uint32_t steps);

/// The argument for which compute() takes `duration` on a CPU of its own. The first call measures that, in a few
/// milliseconds.
std::uint32_t steps_for(std::chrono::nanoseconds duration);

/// The sizes of a `pipeline` workload, which then takes about 0.3 s on one CPU.
struct pipeline_plan {
  static constexpr long capacity = 64;

  pipeline_plan(long stages, long work_nanoseconds)
      : steps(steps_for(1ns * work_nanoseconds)), items(1 + 300'000'000 / (stages * (work_nanoseconds + 100))) {}

  std::uint32_t steps;  ///< What each stage computes for each item.
  long items;
};

/// Counts the calls of the `marked-calls` workload, whose callers each repeat call() until is_over().
class blocking_calls {
 public:
  static constexpr long callers = 64;

  explicit blocking_calls(long microseconds) : duration_(microseconds) {}

  bool is_over() const { return steady_clock::now() > start_ + 500ms; }
  void call();
  /// Returns the nanoseconds that have passed for each call, and reports the calls a second.
  double figure() const;

 private:
  std::chrono::microseconds duration_;
  steady_clock::time_point start_ = steady_clock::now();
  std::atomic<long> count_ = 0;
};

/// A loop of the `hog-work` workload, which lasts 2 s. It counts what it computes.
void compute_until(steady_clock::time_point until);
/// The nanoseconds that the processors had for each microsecond that those loops computed: 1,000 if none were lost.
double hog_work_figure(long procs);

enum class job_kind { independent, sharing_a_lock };

/// The `jobs` and `locked-jobs` workloads: passes `count` jobs that compute for 5 ms to `submit`, and waits for them
/// all. Returns the milliseconds that took, and reports the most jobs in flight and the most threads besides the
/// caller.
double time_jobs(long count, job_kind kind, const std::function<void(std::function<void()>)>& submit);

}  // namespace benchmarks
