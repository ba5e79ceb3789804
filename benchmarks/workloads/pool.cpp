// The runtime as a thread pool: plain jobs, handed in from outside.
#include <atomic>
#include <thread>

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

double jobs(plait::runtime& runtime, long n) {
  return time_jobs(n, [&](std::function<void()> job) { runtime.spawn(std::move(job)); });
}

const workload submit_workload("submit", 1'000'000, "ns/job", submit);
const workload jobs_workload("jobs", 1000, "ms", jobs);

}  // namespace
}  // namespace benchmarks
