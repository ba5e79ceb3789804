// The runtime as a thread pool: plain jobs, handed in from outside, and what it costs while nearly idle.
#include <unistd.h>

#include <atomic>
#include <thread>

#include "support/work.hpp"
#include "workloads/workload.hpp"

namespace benchmarks {
namespace {

double submit(plait::runtime& runtime, long n) {
  std::atomic<long> left = n;
  const auto start = steady_clock::now();
  for (long i = 0; i < n; ++i) runtime.spawn([&left] { --left; });
  while (left > 0) std::this_thread::sleep_for(100us);
  return nanoseconds_per_item(start, n);
}

template <job_kind Kind>
double jobs(plait::runtime& runtime, long n) {
  return time_jobs(n, Kind, [&](std::function<void()> job) { runtime.spawn(std::move(job)); });
}

double round_trips(plait::runtime& runtime, long n) {
  return time_round_trips(n, [&] { check(runtime.spawn([] { return true; }).get()); });
}

double start_and_stop(plait::runtime& /*idle*/, long n) {
  const auto start = steady_clock::now();
  for (long i = 0; i < n; ++i) check(plait::run({.procs = procs()}, [] { return true; }));
  return microseconds_since(start) / static_cast<double>(n);
}

plait::task<double> trickle(long n) {
  const double before = process_cpu_nanoseconds();
  for (long i = 0; i < n; ++i) {
    co_await plait::sleep(2ms);
    check(co_await plait::spawn([i] { return i; }) == i);
  }
  co_return (process_cpu_nanoseconds() - before) / static_cast<double>(n);
}

plait::task<double> short_blocking_calls(long n) {
  const auto start = steady_clock::now();
  for (long i = 0; i < n; ++i) check(co_await plait::blocking(getppid) >= 0);
  co_return nanoseconds_per_item(start, n);
}

const workload round_trip_workload("round-trip", 200, "us-p50", round_trips);
const workload start_stop_workload("start-stop", 500, "us/runtime", start_and_stop);
const workload trickle_workload("trickle", 100, "cpu-ns/wake", trickle);
const workload blocking_workload("blocking", 200'000, "ns/call", short_blocking_calls);
const workload submit_workload("submit", 1'000'000, "ns/job", submit);
const workload jobs_workload("jobs", 1000, "ms", jobs<job_kind::independent>);
const workload locked_jobs_workload("locked-jobs", 200, "ms", jobs<job_kind::sharing_a_lock>);

}  // namespace
}  // namespace benchmarks
