// Entering a runtime from outside: starting one, and one job's round trip into an idle one.
#include <future>

#include "primitives/harness.hpp"

namespace benchmarks {
namespace {

int answer() { return 42; }

int through(asio::thread_pool& pool) { return asio::post(pool, std::packaged_task<int()>(answer)).get(); }

void start_and_stop_plait(benchmark::State& state) {
  for ([[maybe_unused]] auto iteration : state) {
    plait::runtime runtime({.procs = 2});
    check(runtime.spawn(answer).get() == answer());
  }
}

void start_and_stop_asio(benchmark::State& state) {
  for ([[maybe_unused]] auto iteration : state) {
    asio::thread_pool pool(2);
    check(through(pool) == answer());
  }
}

void job_round_trip_plait(benchmark::State& state) {
  plait::runtime runtime({.procs = 1});
  for ([[maybe_unused]] auto iteration : state) check(runtime.spawn(answer).get() == answer());
}

void job_round_trip_asio(benchmark::State& state) {
  asio::thread_pool pool(1);
  for ([[maybe_unused]] auto iteration : state) check(through(pool) == answer());
}

const comparison start_pair("start_and_stop", start_and_stop_plait, start_and_stop_asio);
const comparison round_trip_pair("job_round_trip", job_round_trip_plait, job_round_trip_asio);

}  // namespace
}  // namespace benchmarks
