// Tasks of unusual shapes: large, deep, failing, or ending away from where they began.
#include <array>
#include <stdexcept>

#include "support/loops.hpp"
#include "workloads/workload.hpp"

namespace benchmarks {
namespace {

plait::task<> keep_buffer(long index) {
  std::array<char, large_frame_size> buffer{};
  buffer[index % large_frame_size] = 1;
  co_await plait::yield();
  check(buffer[index % large_frame_size] == 1 && buffer[(index + 1) % large_frame_size] == 0);
}

plait::task<double> large_frames(long n) {
  const auto start = steady_clock::now();
  for (long done = 0; done < n; done += 100) co_await each(100, keep_buffer);
  co_return nanoseconds_per_item(start, n);
}

plait::task<long> descend(long levels, long yields) {
  if (levels > 0) co_return 1 + co_await descend(levels - 1, yields);
  for (long i = 0; i < yields; ++i) co_await plait::yield();
  co_return 0;
}

plait::task<double> deep_calls(long depth) {
  const long rounds = 1 + calls_in_deep_chains / depth;
  const auto start = steady_clock::now();
  for (long i = 0; i < rounds; ++i) check(co_await descend(depth, 1) == depth);
  co_return nanoseconds_per_item(start, rounds * depth);
}

plait::task<double> deep_waits(long depth) {
  const auto start = steady_clock::now();
  check(co_await descend(depth, yields_in_deep_chain) == depth);
  co_return nanoseconds_per_item(start, yields_in_deep_chain);
}

plait::task<double> scatter(long n) {
  loop_output<even_body> output(n);
  const auto start = steady_clock::now();
  co_await each(n, [&](long i) -> plait::task<> {
    output.body()(i);
    co_return;
  });
  output.check_filled();
  co_return nanoseconds_per_item(start, n);
}

plait::task<long> same(long value) { co_return value; }

plait::task<double> spawn_and_join(long n) {
  const auto start = steady_clock::now();
  for (long i = 0; i < n; ++i) check(co_await plait::spawn(same(i)) == i);
  co_return nanoseconds_per_item(start, n);
}

plait::task<> throw_from(long levels) {
  if (levels == 1) throw std::runtime_error("expected");
  co_await throw_from(levels - 1);
}

plait::task<double> thrown_errors(long n) {
  const auto start = steady_clock::now();
  for (long caught = 0; caught < n;) {
    try {
      co_await throw_from(3);
    } catch (const std::runtime_error&) {
      ++caught;
    }
  }
  co_return nanoseconds_per_item(start, n);
}

plait::task<> propagate_from(long levels) {
  if (levels > 1) co_await plait::propagate(propagate_from(levels - 1));
  co_await plait::propagate(std::make_error_code(std::errc::bad_message));
}

plait::task<double> propagated_errors(long n) {
  const auto start = steady_clock::now();
  for (long i = 0; i < n; ++i) check(!co_await plait::as_result(propagate_from(3)));
  co_return nanoseconds_per_item(start, n);
}

plait::task<double> task_local_values(long n) {
  const plait::task_local<long> request;
  const auto start = steady_clock::now();
  for (long i = 0; i < n; ++i) check(co_await request.with(i, [&] { return *request.get(); }) == i);
  co_return nanoseconds_per_item(start, n);
}

plait::generator<long> count_up() {
  for (long i = 0;; ++i) co_yield i;
}

plait::task<double> generated(long n) {
  auto values = count_up();
  const auto start = steady_clock::now();
  for (long i = 0; i < n; ++i) check(co_await values.next() == i);
  co_return nanoseconds_per_item(start, n);
}

const workload large_frames_workload("large-frames", 200'000, "ns/task", large_frames);
const workload deep_calls_workload("deep-calls", 1000, "ns/call", deep_calls);
const workload deep_waits_workload("deep-waits", 100, "ns/yield", deep_waits);
const workload scatter_workload("scatter", 300'000, "ns/task", scatter);
const workload join_workload("join", 500'000, "ns/task", spawn_and_join);
const workload exceptions_workload("exceptions", 30'000, "ns/throw", thrown_errors);
const workload propagate_workload("propagate", 100'000, "ns/error", propagated_errors);
const workload task_local_workload("task-local", 1'000'000, "ns/value", task_local_values);
const workload generator_workload("generator", 3'000'000, "ns/value", generated);

}  // namespace
}  // namespace benchmarks
