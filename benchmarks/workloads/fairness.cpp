// What tasks that loop or block do to the others.
#include <plait/sync.hpp>
#include <thread>
#include <vector>

#include "support/work.hpp"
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

plait::task<> counted_loop(steady_clock::time_point until) {
  compute_until(until);
  co_return;
}

plait::task<double> work_of_hogs(long per_proc) {
  steps_for(1us);  // The first call takes a measurement, which must not be disturbed.
  co_await lateness<counted_loop>(per_proc);
  co_return hog_work_figure(procs());
}

/// Keeps two tasks waking each other.
plait::task<> bounce(steady_clock::time_point until) {
  const plait::channel<long> ping(1);
  const plait::channel<long> pong(1);
  plait::spawn([ping, pong]() -> plait::task<> {
    while (const auto ball = co_await ping.recv()) co_await pong.send(*ball);
  });
  while (steady_clock::now() < until) {
    co_await ping.send(0);
    co_await pong.recv();
  }
}

plait::task<> nap() { co_await plait::sleep(1ms); }

/// The median microseconds that a `when_all` of 100 naps takes beside busy tasks.
template <auto Nuisance>
plait::task<double> fan_out(long per_proc) {
  const auto until = steady_clock::now() + 1s;
  for (long i = 0; i < per_proc * procs(); ++i) plait::spawn(Nuisance(until));
  std::vector<double> taken;
  while (steady_clock::now() < until) {
    const auto start = steady_clock::now();
    std::vector<plait::task<>> branches(100);
    for (plait::task<>& branch : branches) branch = nap();
    co_await plait::when_all(std::move(branches));
    taken.push_back(microseconds_since(start));
  }
  also_report({percentile(taken, 99), "us-p99"});
  co_return percentile(taken, 50);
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

plait::task<double> marked_calls(long microseconds) {
  const auto start = steady_clock::now();
  blocking_calls calls(microseconds);
  co_await each(blocking_calls::callers, [&](long) -> plait::task<> {
    while (!calls.is_over()) co_await plait::blocking([&] { calls.call(); });
  });
  const double figure = calls.figure();
  also_report({100 * thread_cpu_nanoseconds("plait-monitor") / nanoseconds_per_item(start, 1), "monitor-%"});
  co_return figure;
}

const workload marked_calls_workload("marked-calls", 200, "ns/call", marked_calls);
const workload fan_out_workload("fan-out", 1, "us-p50", fan_out<bounce>);
const workload fan_out_hog_workload("fan-out-hog", 1, "us-p50", fan_out<spin>);
const workload hog_workload("hog", 2, "us-p99", lateness<spin>);
const workload hog_work_workload("hog-work", 2, "ns/us", work_of_hogs);
const workload bursts_workload("bursts", 2, "us-p99", lateness<bursts>);
const workload stall_workload("stall", 4, "us-p99", lateness<block>);
const workload loops_workload("loops", 4, "cores", loops);
const workload blockers_workload("blockers", 200, "ms", blockers<marked_blocker>);
const workload unmarked_blockers_workload("blockers-unmarked", 200, "ms", blockers<unmarked_blocker>);

}  // namespace
}  // namespace benchmarks
