// Time-outs, cancellation, and the combinators that are built on them.
#include <atomic>
#include <plait/sync.hpp>

#include "workloads/workload.hpp"

namespace benchmarks {
namespace {

plait::task<long> after_a_yield(long value) {
  co_await plait::yield();
  co_return value;
}

/// Cancellation ends it by a throw, unless it `Propagates`.
template <bool Propagates>
plait::task<long> silence() {
  plait::event never;
  if constexpr (Propagates) {
    co_await plait::propagate(never.wait());
  } else {
    co_await never.wait();
  }
  co_return 0;
}

plait::task<double> timeouts_unused(long n) {
  return rounds_in_100_tasks(n, [](long rounds) -> plait::task<> {
    for (long i = 0; i < rounds; ++i) check(co_await plait::timeout(30s, after_a_yield(i)) == i);
  });
}

plait::task<double> timeouts_fire(long n) {
  co_await each(n, [](long i) -> plait::task<> {
    plait::event never;
    const auto outcome = co_await plait::as_result(plait::timeout(sleeper_span(i), never.wait()));
    check(!outcome);
  });
  co_return process_cpu_nanoseconds() / static_cast<double>(n);
}

plait::task<double> timeouts_unwind(long n) {
  co_await each(n, [](long i) -> plait::task<> {
    const auto outcome = co_await plait::as_result(plait::timeout(sleeper_span(i), silence<false>()));
    check(!outcome);
  });
  co_return process_cpu_nanoseconds() / static_cast<double>(n);
}

plait::task<> sleep_long(std::atomic<long>& started) {
  ++started;
  co_await plait::propagate(plait::sleep(1h));
  fail("a task was not cancelled");
}

plait::task<double> cancel_many(long n) {
  std::atomic<long> started = 0;
  steady_clock::time_point start;
  co_await plait::scope([&](plait::task_group& group) -> plait::task<> {
    for (long i = 0; i < n; ++i) group.spawn(sleep_long(started));
    while (started < n) co_await plait::sleep(1ms);
    start = steady_clock::now();
    group.cancel();
  });
  co_return nanoseconds_per_item(start, n);
}

plait::task<double> both(long n) {
  return rounds_in_100_tasks(n, [](long rounds) -> plait::task<> {
    for (long i = 0; i < rounds; ++i) {
      const auto [first, second] = co_await plait::when_all(after_a_yield(i), after_a_yield(1));
      check(first + second == i + 1);
    }
  });
}

template <bool Propagates>
plait::task<double> either(long n) {
  return rounds_in_100_tasks(n, [](long rounds) -> plait::task<> {
    for (long i = 0; i < rounds; ++i) {
      const auto first = co_await plait::race(after_a_yield(i), silence<Propagates>());
      check(std::get<0>(first) == i);
    }
  });
}

const workload timeouts_unused_workload("timeouts-unused", 500'000, "ns/time-out", timeouts_unused);
const workload timeouts_fire_workload("timeouts-fire", 100'000, "cpu-ns/task", timeouts_fire);
const workload timeouts_unwind_workload("timeouts-unwind", 100'000, "cpu-ns/task", timeouts_unwind);
const workload cancel_workload("cancel", 1'000'000, "ns/task", cancel_many);
const workload when_all_workload("when-all", 200'000, "ns/pair", both);
const workload race_workload("race", 100'000, "ns/pair", either<true>);
const workload race_unwind_workload("race-unwind", 100'000, "ns/pair", either<false>);

}  // namespace
}  // namespace benchmarks
