// Runs tests under both of the clocks that preempt a task: perf events, and the CPU timer that stands in for them.
#pragma once

#include "support/runner.hpp"

namespace plait::test {

/// Calls `f` on a new thread, which has the filter of seccomp.hpp.
void under_seccomp(const std::function<void()>& f);

/// Once with the clock that the system offers, and once on a runtime that was created `under_seccomp`.
void on_each_clock(const options& settings, const test_body& body);

}  // namespace plait::test
