// What it costs to take turns on a strand.
#include "workloads/workload.hpp"

namespace benchmarks {
namespace {

plait::task<double> strand_turns(long n) {
  const plait::strand strand;
  long count = 0;
  const auto take_turns = [&]() -> plait::task<> {
    for (long i = 0; i < n / 100; ++i) {
      ++count;
      co_await plait::yield();
    }
  };
  const auto start = steady_clock::now();
  co_await each(100, [&](long) { return strand.run(take_turns()); });
  check(count == n / 100 * 100);
  co_return nanoseconds_per_item(start, n);
}

const workload strand_workload("strand", 2'000'000, "ns/turn", strand_turns);

}  // namespace
}  // namespace benchmarks
