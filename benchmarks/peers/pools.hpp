// The workloads of docs/benchmarks.md that hand jobs to a pool, for any peer that has one.
#pragma once

#include <atomic>
#include <future>
#include <memory>
#include <thread>
#include <vector>

#include "support/work.hpp"

namespace benchmarks {

template <class Pool>
[[noreturn]] void submit_empty_jobs(const invocation& call, long submitter_count) {
  Pool pool(call.procs);
  const long n = call.size_or(1'000'000);
  const long share = n / submitter_count;
  std::atomic<long> left = share * submitter_count;
  const auto start = steady_clock::now();
  std::vector<std::jthread> submitters(submitter_count);
  for (std::jthread& submitter : submitters) {
    submitter = std::jthread([&] {
      for (long i = 0; i < share; ++i) pool.submit([&left] { --left; });
    });
  }
  submitters.clear();
  while (left > 0) std::this_thread::sleep_for(100us);
  finish(call.workload, {nanoseconds_per_item(start, n), "ns/job"});
}

template <class Pool>
[[noreturn]] void submit_long_jobs(const invocation& call, long usual_count, job_kind kind) {
  Pool pool(call.procs);
  finish(call.workload, {time_jobs(call.size_or(usual_count), kind, [&](auto job) { pool.submit(job); }), "ms"});
}

template <class Pool>
[[noreturn]] void make_round_trips(const invocation& call) {
  Pool pool(call.procs);
  const auto round_trip = [&] {
    const auto answer = std::make_shared<std::promise<bool>>();
    std::future<bool> result = answer->get_future();
    pool.submit([answer] { answer->set_value(true); });
    check(result.get());
  };
  finish(call.workload, {time_round_trips(call.size_or(200), round_trip), "us-p50"});
}

/// Returns only if the workload is none of these. A `Pool` is made from its number of threads, and has `submit(job)`.
/// It stands for both plait's runtime and plait's `thread_pool`.
template <class Pool>
void run_if_pool_workload(const invocation& call) {
  const std::string_view name = call.workload;
  if (name == "submit" || name == "pool-submit") submit_empty_jobs<Pool>(call, 1);
  if (name == "pool-submitters") submit_empty_jobs<Pool>(call, 4);
  if (name == "jobs" || name == "pool-jobs") submit_long_jobs<Pool>(call, 1000, job_kind::independent);
  if (name == "locked-jobs") submit_long_jobs<Pool>(call, 200, job_kind::sharing_a_lock);
  if (name == "round-trip" || name == "pool-round-trip") make_round_trips<Pool>(call);
}

}  // namespace benchmarks
