// Plain jobs, handed from outside to a runtime or to a thread pool, and what the runtime costs while nearly idle.
#include <unistd.h>

#include <atomic>
#include <thread>
#include <vector>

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

template <int Submitters>
double pool_submit(plait::runtime& runtime, long n) {
  plait::thread_pool pool(runtime);
  std::atomic<long> ran = 0;
  const long share = n / Submitters;
  const auto start = steady_clock::now();
  {
    std::vector<std::jthread> submitters(Submitters);
    for (std::jthread& submitter : submitters) {
      submitter = std::jthread([&] {
        for (long i = 0; i < share; ++i) pool.submit([&ran] { ++ran; });
      });
    }
  }
  pool.wait();
  check(ran == share * Submitters);
  return nanoseconds_per_item(start, n);
}

double pool_jobs(plait::runtime& runtime, long n) {
  plait::thread_pool pool(runtime);
  return time_jobs(n, job_kind::independent, [&](std::function<void()> job) { pool.submit(std::move(job)); });
}

double pool_round_trips(plait::runtime& runtime, long n) {
  plait::thread_pool pool(runtime);
  return time_round_trips(n, [&] { check(pool.submit([] { return true; }).get()); });
}

double pool_loops(plait::runtime& runtime, long n) {
  plait::thread_pool pool(runtime);
  std::vector<long> visits(10'000);
  const auto start = steady_clock::now();
  for (long i = 0; i < n; ++i) pool.parallel_for(0, visits.size(), [&](std::size_t index) { ++visits[index]; });
  check(visits.front() == n && visits.back() == n);
  return microseconds_since(start) / static_cast<double>(n);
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
const workload pool_submit_workload("pool-submit", 1'000'000, "ns/job", pool_submit<1>);
const workload pool_submitters_workload("pool-submitters", 1'000'000, "ns/job", pool_submit<4>);
const workload pool_jobs_workload("pool-jobs", 1000, "ms", pool_jobs);
const workload pool_round_trip_workload("pool-round-trip", 200, "us-p50", pool_round_trips);
const workload pool_loops_workload("pool-loops", 10'000, "us/loop", pool_loops);

}  // namespace
}  // namespace benchmarks
