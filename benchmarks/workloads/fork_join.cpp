// Trees and loops that spread over the processors.
#include <array>
#include <numeric>
#include <ranges>

#include "support/loops.hpp"
#include "support/trees.hpp"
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

plait::task<long> subtree_spawning(long first, long leaves) {
  if (leaves == 1) co_return first;
  std::array<plait::join_handle<long>, 10> children;
  for (long i = 0; i < 10; ++i) children[i] = plait::spawn(subtree_spawning(first + i * leaves / 10, leaves / 10));
  long sum = 0;
  for (plait::join_handle<long>& child : children) sum += co_await child;
  co_return sum;
}

template <auto Root>
plait::task<double> skynet(long n) {
  long power = 1;
  while (power < n) power *= 10;
  check(power == n, "skynet's N must be a power of ten");
  const auto start = steady_clock::now();
  const long sum = co_await Root(0, n);
  const double figure = nanoseconds_per_item(start, n);
  check(sum == n * (n - 1) / 2);
  also_report({peak_resident_bytes() / 1e6, "peak-MB"});
  co_return figure;
}

plait::task<long> fib_forking(long n) {
  if (n < 2) co_return n;
  const auto [a, b] = co_await plait::when_all(fib_forking(n - 1), fib_forking(n - 2));
  co_return a + b;
}

plait::task<long> fib_calling(long n) {
  if (n < 2) co_return n;
  const long a = co_await fib_calling(n - 1);
  co_return a + co_await fib_calling(n - 2);
}

plait::task<long> fib_spawning(long n) {
  if (n < 2) co_return n;
  auto a = plait::spawn(fib_spawning(n - 1));
  const long b = co_await fib_spawning(n - 2);
  co_return b + co_await a;
}

plait::task<long> lopsided(long leaves) {
  if (leaves == 1) co_return 1;
  const long few = lopsided_share(leaves);
  const auto [a, b] = co_await plait::when_all(lopsided(few), lopsided(leaves - few));
  co_return a + b;
}

plait::task<long> wide(long leaves) {
  if (leaves == 1) co_return 1;
  const long width = std::min(leaves, wide_tree_width);
  const auto child = [=](long i) { return wide((leaves + i) / width); };
  const auto sums = co_await plait::when_all(std::views::iota(0L, width) | std::views::transform(child));
  co_return std::reduce(sums.begin(), sums.end());
}

plait::task<long> queens(board placed) {
  if (placed.is_full()) co_return 1;
  if (placed.free() == 0) co_return 0;
  std::array<board, 16> next;
  std::size_t count = 0;
  placed.for_each_next([&](board each) { next[count++] = each; });
  const auto counts = co_await plait::when_all(std::span(next).first(count) | std::views::transform(queens));
  co_return std::reduce(counts.begin(), counts.end());
}

/// `Shape` says where the tree begins, and what it must come to.
template <class Shape, auto Root>
plait::task<double> tree(long n) {
  const Shape shape(n);
  const auto start = steady_clock::now();
  const long result = co_await Root(shape.root);
  co_return shape.figure(start, result);
}

template <class Body>
plait::task<double> fill_in_parallel(long n) {
  loop_output<Body> output(n);
  for (int round = 0; round < Body::rounds; ++round) co_await plait::parallel_for(0, n, output.body());
  co_return output.figure();
}

const workload skynet_workload("skynet", 1'000'000, "ns/leaf", skynet<subtree>);
const workload skynet_spawns_workload("skynet-spawns", 1'000'000, "ns/leaf", skynet<subtree_spawning>);
const workload fib_workload("fib", 10'000'000, "ns/leaf", tree<fib_shape, fib_forking>);
const workload fib_calls_workload("fib-calls", 10'000'000, "ns/leaf", tree<fib_shape, fib_calling>);
const workload fib_spawns_workload("fib-spawns", 3'000'000, "ns/leaf", tree<fib_shape, fib_spawning>);
const workload lopsided_workload("lopsided", 5'000'000, "ns/leaf", tree<counted_shape, lopsided>);
const workload wide_workload("wide-tree", 5'000'000, "ns/leaf", tree<counted_shape, wide>);
const workload queens_workload("queens", 1'000'000, "ns/board", tree<queens_shape, queens>);
const workload for_even_workload("for_even", usual_loop_size, "ps/item", fill_in_parallel<even_body>);
const workload for_uneven_workload("for_uneven", usual_loop_size, "ps/item", fill_in_parallel<uneven_body>);
const workload for_tiny_workload("for_tiny", usual_loop_size, "ps/item", fill_in_parallel<tiny_body>);

}  // namespace
}  // namespace benchmarks
