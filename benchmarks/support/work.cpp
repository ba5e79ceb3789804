#include "support/work.hpp"

#include <algorithm>
#include <limits>
#include <mutex>
#include <thread>

namespace benchmarks {
namespace {

std::atomic<long> microseconds_computed = 0;

/// The best of many short rounds, so that one of them runs undisturbed.
double measure_nanoseconds_per_step() {
  constexpr std::uint32_t steps = 50'000;
  double best = std::numeric_limits<double>::max();
  for (int round = 0; round < 100; ++round) {
    const auto start = steady_clock::now();
    compute(steps);
    best = std::min(best, nanoseconds_per_item(start, steps));
  }
  return best;
}

void raise_to(std::atomic<long>& peak, long value) {
  for (long seen = peak; seen < value && !peak.compare_exchange_weak(seen, value);) {
  }
}

}  // namespace

[[gnu::noinline]] void compute(std::uint32_t steps) {
  std::uint64_t value = steps;
  for (std::uint32_t i = 0; i < steps; ++i) {
    value = value * 6364136223846793005 + 1442695040888963407;
    asm volatile("" : "+r"(value));  // Keeps the compiler from merging or dropping steps.
  }
}

std::uint32_t steps_for(std::chrono::nanoseconds duration) {
  static const double nanoseconds_per_step = measure_nanoseconds_per_step();
  const double steps = static_cast<double>(duration.count()) / nanoseconds_per_step;
  check(steps <= std::numeric_limits<std::uint32_t>::max(), "that is too long to compute in one piece");
  return static_cast<std::uint32_t>(steps);
}

void blocking_calls::call() {
  std::this_thread::sleep_for(duration_);
  ++count_;
}

double blocking_calls::figure() const {
  const double each = nanoseconds_per_item(start_, count_);
  also_report({1e9 / each, "calls/s"});
  return each;
}

void compute_until(steady_clock::time_point until) {
  const std::uint32_t steps = steps_for(100us);
  for (; steady_clock::now() < until; microseconds_computed += 100) compute(steps);
}

double hog_work_figure(long procs) {
  return 2e9 * static_cast<double>(procs) / static_cast<double>(microseconds_computed);
}

double time_jobs(long count, job_kind kind, const std::function<void(std::function<void()>)>& submit) {
  const std::uint32_t microsecond = steps_for(1us);
  std::mutex shared;
  std::atomic<long> left = count;
  std::atomic<long> in_flight = 0;
  std::atomic<long> peak_in_flight = 0;
  const auto job = [&] {
    raise_to(peak_in_flight, ++in_flight);
    for (int round = 0; round < 500; ++round) {
      compute(9 * microsecond);
      const auto held = kind == job_kind::sharing_a_lock ? std::unique_lock(shared) : std::unique_lock<std::mutex>();
      compute(microsecond);
    }
    --in_flight;
    --left;
  };

  const auto start = steady_clock::now();
  for (long i = 0; i < count; ++i) submit(job);
  long peak_threads = 0;
  for (; left > 0; std::this_thread::sleep_for(5ms)) peak_threads = std::max(peak_threads, thread_count());
  also_report({static_cast<double>(peak_in_flight), "in-flight"});
  also_report({static_cast<double>(peak_threads - 1), "threads"});
  return milliseconds_since(start);
}

}  // namespace benchmarks
