// The socket workloads that have both ends in the one process.
#pragma once

#include "support/asio.hpp"

namespace benchmarks::with_asio {

task<double> accept_many(long n);
task<double> bulk(long chunks);
task<double> udp(long n);
task<double> idle(long n);

}  // namespace benchmarks::with_asio
