// Tasks that keep their thread until a given time, and tell the runtime nothing.
#pragma once

#include "workloads/workload.hpp"

namespace benchmarks {

inline plait::task<> spin(steady_clock::time_point until) {
  spin_until(until);
  co_return;
}

inline plait::task<> block(steady_clock::time_point until) {
  block_until(until);
  co_return;
}

}  // namespace benchmarks
