// Runs a coroutine as a Google Benchmark, on one thread of plait or of Asio. They are named OPERATION/plait and
// OPERATION/asio, so each pair is printed together.
#pragma once

#include <benchmark/benchmark.h>

#include <functional>
#include <plait/runtime.hpp>
#include <string>

#include "support/asio.hpp"
#include "support/measure.hpp"

namespace benchmarks {

struct comparison {
  using plait_body = plait::task<> (*)(long);
  using asio_body = with_asio::task<> (*)(with_asio::executor, long);
  using plain_body = std::function<void(benchmark::State&)>;

  /// Each coroutine performs its operation the given number of times.
  comparison(const std::string& operation, plait_body ours, asio_body theirs);
  comparison(const std::string& operation, const plain_body& ours, const plain_body& theirs);
};

}  // namespace benchmarks
