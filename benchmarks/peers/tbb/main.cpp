// The loops, trees and pool workloads of docs/benchmarks.md on oneTBB. Usage: tbb WORKLOAD PROCS [N]
#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_invoke.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <oneapi/tbb/version.h>

#include <iostream>
#include <numeric>

#include "peers/pools.hpp"
#include "support/loops.hpp"
#include "support/trees.hpp"

namespace benchmarks::with_tbb {
namespace {

/// An arena with no place for the thread that submits.
class pool {
 public:
  explicit pool(long threads)
      : limit_(tbb::global_control::max_allowed_parallelism, threads + 1), arena_(static_cast<int>(threads), 0) {}

  void submit(auto job) { arena_.enqueue(std::move(job)); }

 private:
  tbb::global_control limit_;
  tbb::task_arena arena_;
};

void for_each_index(long n, auto body) {
  tbb::parallel_for(tbb::blocked_range<long>(0, n), [body](const tbb::blocked_range<long>& range) {
    for (long i = range.begin(), end = range.end(); i != end; ++i) body(i);
  });
}

template <class Body>
[[noreturn]] void fill_in_parallel(const invocation& call) {
  const long n = call.size_or(usual_loop_size);
  loop_output<Body> output(n);
  for (int round = 0; round < Body::rounds; ++round) for_each_index(n, output.body());
  finish(call.workload, {output.figure(), "ps/item"});
}

double short_loops(long n) {
  std::vector<long> visits(10'000);
  const auto start = steady_clock::now();
  for (long i = 0; i < n; ++i) for_each_index(std::ssize(visits), [&](long index) { ++visits[index]; });
  check(visits.front() == n && visits.back() == n);
  return microseconds_since(start) / static_cast<double>(n);
}

// NOLINTBEGIN(misc-no-recursion)

/// Adds up `branch(0)` to `branch(count - 1)`. All but the last are tasks.
template <std::size_t Most>
long sum_of_branches(long count, auto branch) {
  std::array<long, Most> results;
  tbb::task_group group;
  for (long i = 0; i < count - 1; ++i) group.run([&, i] { results[i] = branch(i); });
  const long last = branch(count - 1);
  group.wait();
  return std::reduce(results.begin(), results.begin() + count - 1, last);
}

long sum_of_two(auto first, auto second) {
  long a = 0;
  long b = 0;
  tbb::parallel_invoke([&] { a = first(); }, [&] { b = second(); });
  return a + b;
}

long subtree(long first, long leaves) {
  if (leaves == 1) return first;
  return sum_of_branches<10>(10, [=](long i) { return subtree(first + i * leaves / 10, leaves / 10); });
}

long fib_forking(long n) {
  if (n < 2) return n;
  return sum_of_two([=] { return fib_forking(n - 1); }, [=] { return fib_forking(n - 2); });
}

long fib_spawning(long n) {
  if (n < 2) return n;
  return sum_of_branches<2>(2, [=](long i) { return fib_spawning(n - 1 - i); });
}

long lopsided(long leaves) {
  if (leaves == 1) return 1;
  const long few = lopsided_share(leaves);
  return sum_of_two([=] { return lopsided(few); }, [=] { return lopsided(leaves - few); });
}

long wide(long leaves) {
  if (leaves == 1) return 1;
  const long width = std::min(leaves, wide_tree_width);
  return sum_of_branches<wide_tree_width>(width, [=](long i) { return wide((leaves + i) / width); });
}

long queens(board placed) {
  if (placed.is_full()) return 1;
  if (placed.free() == 0) return 0;
  std::array<board, 16> next;
  long count = 0;
  placed.for_each_next([&](board each) { next[count++] = each; });
  return sum_of_branches<16>(count, [&](long i) { return queens(next[i]); });
}

// NOLINTEND(misc-no-recursion)

double skynet(long n) {
  const auto start = steady_clock::now();
  check(subtree(0, n) == n * (n - 1) / 2);
  return nanoseconds_per_item(start, n);
}

double tree(const auto& shape, auto root) {
  const auto start = steady_clock::now();
  return shape.figure(start, root(shape.root));
}

[[noreturn]] void run(const invocation& call) {
  run_if_pool_workload<pool>(call);

  const std::string_view name = call.workload;
  const tbb::global_control threads(tbb::global_control::max_allowed_parallelism, call.procs);
  tbb::parallel_for(0, 1000, [](int) {});  // Its threads start on first use.
  if (name == "for_even") fill_in_parallel<even_body>(call);
  if (name == "for_uneven") fill_in_parallel<uneven_body>(call);
  if (name == "for_tiny") fill_in_parallel<tiny_body>(call);
  if (name == "pool-loops") finish(name, {short_loops(call.size_or(10'000)), "us/loop"});
  if (name == "skynet" || name == "skynet-spawns") finish(name, {skynet(call.size_or(1'000'000)), "ns/leaf"});
  if (name == "fib") finish(name, {tree(fib_shape(call.size_or(10'000'000)), fib_forking), "ns/leaf"});
  if (name == "fib-spawns") finish(name, {tree(fib_shape(call.size_or(3'000'000)), fib_spawning), "ns/leaf"});
  if (name == "lopsided") finish(name, {tree(counted_shape(call.size_or(5'000'000)), lopsided), "ns/leaf"});
  if (name == "wide-tree") finish(name, {tree(counted_shape(call.size_or(5'000'000)), wide), "ns/leaf"});
  if (name == "queens") finish(name, {tree(queens_shape(call.size_or(1'000'000)), queens), "ns/board"});
  not_applicable(name);
}

}  // namespace
}  // namespace benchmarks::with_tbb

int main(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == "--version") {
    std::cout << "oneTBB " << TBB_runtime_version() << '\n';
    return 0;
  }
  benchmarks::with_tbb::run({argc, argv});
}
