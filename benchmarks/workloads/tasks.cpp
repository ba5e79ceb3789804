// What a task costs: to start, to switch, to sleep and to keep.
#include <algorithm>
#include <atomic>
#include <plait/sync.hpp>
#include <vector>

#include "workloads/workload.hpp"

namespace benchmarks {
namespace {

plait::task<> mark(char& ran) {
  ++ran;
  co_return;
}

plait::task<double> spawn_many(long n) {
  std::vector<char> ran(n);
  const auto start = steady_clock::now();
  co_await each(n, [&](long i) { return mark(ran[i]); });
  const double figure = nanoseconds_per_item(start, n);
  check(std::ranges::count(ran, 1) == n);
  co_return figure;
}

plait::task<double> yield_many(long n) {
  const auto start = steady_clock::now();
  co_await each(1000, [n](long) -> plait::task<> {
    for (long i = 0; i < n / 1000; ++i) co_await plait::yield();
  });
  co_return nanoseconds_per_item(start, n);
}

plait::task<> sleeper(long index) { co_await plait::sleep(sleeper_span(index)); }

plait::task<double> sleepers(long n) {
  co_await each(n, sleeper);
  co_return process_cpu_nanoseconds() / static_cast<double>(n);
}

plait::task<> wait_at(plait::event& gate, std::atomic<long>& started) {
  ++started;
  co_await gate.wait();
}

plait::task<double> parked(long n) {
  // Static, because the tasks are still waiting when the process ends.
  static plait::event gate;
  static std::atomic<long> started = 0;
  const double before = peak_resident_bytes();
  for (long i = 0; i < n; ++i) plait::spawn(wait_at(gate, started));
  while (started < n) co_await plait::sleep(1ms);
  co_return (peak_resident_bytes() - before) / static_cast<double>(n);
}

const workload spawn_workload("spawn", 1'000'000, "ns/task", spawn_many);
const workload yield_workload("yield", 5'000'000, "ns/yield", yield_many);
const workload sleepers_workload("sleepers", 500'000, "cpu-ns/task", sleepers);
const workload parked_workload("parked", 500'000, "bytes/task", parked);

}  // namespace
}  // namespace benchmarks
