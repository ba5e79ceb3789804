// A workload joins plait-workloads, and with it scripts/bench, by one line in any file of this folder:
//
//   const workload spawn_workload("spawn", 1'000'000, "ns/task", spawn_many);
#pragma once

#include <plait/runtime.hpp>
#include <string_view>
#include <variant>

#include "support/measure.hpp"

namespace benchmarks {

struct workload {
  /// Runs as a task. Takes N and gives the figure.
  using as_task = plait::task<double> (*)(long);
  /// Runs on a thread that is no part of the runtime.
  using from_outside = double (*)(plait::runtime&, long);

  /// A server's N is its port: it has no usual size, and gives 0.
  workload(std::string_view called, long usual_size, std::string_view measured_in,
           std::variant<as_task, from_outside> body);

  std::string_view name;
  long size;
  std::string_view unit;
  std::variant<as_task, from_outside> run;
};

/// The PROCS of this run.
long procs();

/// Starts `body(0)` to `body(tasks - 1)`, each a task of its own, and waits for all of them.
template <class Body>
plait::task<> each(long tasks, Body body) {
  co_await plait::scope([&](plait::task_group& group) -> plait::task<> {
    for (long i = 0; i < tasks; ++i) group.spawn(body(i));
    co_return;
  });
}

/// Has 100 tasks each run `body(n / 100)`, and gives the nanoseconds for one of those `n` rounds.
template <class Body>
plait::task<double> rounds_in_100_tasks(long n, Body body) {
  const auto start = steady_clock::now();
  co_await each(100, [&](long) { return body(n / 100); });
  co_return nanoseconds_per_item(start, n);
}

}  // namespace benchmarks
