// What tasks that loop or block do to the others.
#include <thread>
#include <vector>

#include "workloads/nuisances.hpp"

namespace benchmarks {
namespace {

plait::task<> bursts(steady_clock::time_point until) {
  while (steady_clock::now() < until) {
    spin_until(steady_clock::now() + 20ms);
    co_await plait::sleep(1ms);
  }
}

/// The 99th percentile of how late a 1 ms sleep returns beside badly behaved tasks.
template <auto Nuisance>
plait::task<double> lateness(long per_proc) {
  const auto until = steady_clock::now() + 2s;
  for (long i = 0; i < per_proc * procs(); ++i) plait::spawn(Nuisance(until));
  std::vector<double> late;
  while (steady_clock::now() < until) {
    const auto due = steady_clock::now() + 1ms;
    co_await plait::sleep(1ms);
    late.push_back(microseconds_since(due));
  }
  co_return percentile(late, 99);
}

plait::task<double> loops(long n) {
  const auto start = steady_clock::now();
  const double before = process_cpu_nanoseconds();
  co_await each(n, [until = start + 1s](long) -> plait::task<> {
    check(steady_clock::now() < until, "a loop never got a turn");
    co_await spin(until);
  });
  co_return (process_cpu_nanoseconds() - before) / nanoseconds_per_item(start, 1);
}

void slow_call() { std::this_thread::sleep_for(50ms); }

plait::task<> marked_blocker(long /*index*/) {
  co_await plait::blocking([] { slow_call(); });
}

plait::task<> unmarked_blocker(long /*index*/) {
  slow_call();
  co_return;
}

template <auto Blocker>
plait::task<double> blockers(long n) {
  const auto start = steady_clock::now();
  co_await each(n, Blocker);
  co_return milliseconds_since(start);
}

const workload hog_workload("hog", 2, "us-p99", lateness<spin>);
const workload bursts_workload("bursts", 2, "us-p99", lateness<bursts>);
const workload stall_workload("stall", 4, "us-p99", lateness<block>);
const workload loops_workload("loops", 4, "cores", loops);
const workload blockers_workload("blockers", 200, "ms", blockers<marked_blocker>);
const workload unmarked_blockers_workload("blockers-unmarked", 200, "ms", blockers<unmarked_blocker>);

}  // namespace
}  // namespace benchmarks
