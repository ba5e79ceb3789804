// The workloads beyond the scheduler's core: unusual shapes, time-outs and cancellation.
#pragma once

#include "support/asio.hpp"

namespace benchmarks::with_asio {

task<double> large_frames(long n);
task<double> deep_calls(long depth);
task<double> deep_waits(long depth);
task<double> scatter(long n);
task<double> spawn_and_join(long n);
task<double> exceptions(long n);
task<double> returned_errors(long n);
task<double> timeouts_unused(long n);
task<double> timeouts_fire(long n);
task<double> timeouts_unwind(long n);
task<double> cancel_many(long n);
task<double> trickle(long n);

double start_and_stop(long procs, long n);

}  // namespace benchmarks::with_asio
