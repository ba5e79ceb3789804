// Trees and loops that spread over the processors.
#include <array>
#include <numeric>

#include "support/loops.hpp"
#include "workloads/workload.hpp"

namespace benchmarks {
namespace {

plait::task<long> subtree(long first, long leaves) {
  if (leaves == 1) co_return first;
  std::array<plait::task<long>, 10> children;
  for (long i = 0; i < 10; ++i) children[i] = subtree(first + i * leaves / 10, leaves / 10);
  const auto sums = co_await plait::when_all(std::move(children));
  co_return std::reduce(sums.begin(), sums.end());
}

plait::task<double> skynet(long n) {
  long power = 1;
  while (power < n) power *= 10;
  check(power == n, "skynet's N must be a power of ten");
  const auto start = steady_clock::now();
  const long sum = co_await subtree(0, n);
  const double figure = nanoseconds_per_item(start, n);
  check(sum == n * (n - 1) / 2);
  also_report({peak_resident_bytes() / 1e6, "peak-MB"});
  co_return figure;
}

template <class Body>
plait::task<double> fill_in_parallel(long n) {
  loop_output<Body> output(n);
  for (int round = 0; round < Body::rounds; ++round) co_await plait::parallel_for(0, n, output.body());
  co_return output.figure();
}

const workload skynet_workload("skynet", 1'000'000, "ns/leaf", skynet);
const workload for_even_workload("for_even", usual_loop_size, "ps/item", fill_in_parallel<even_body>);
const workload for_uneven_workload("for_uneven", usual_loop_size, "ps/item", fill_in_parallel<uneven_body>);
const workload for_tiny_workload("for_tiny", usual_loop_size, "ps/item", fill_in_parallel<tiny_body>);

}  // namespace
}  // namespace benchmarks
