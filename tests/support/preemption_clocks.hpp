// Runs tests under both of the clocks that preempt a task: perf events, and the CPU timer that stands in for them.
#pragma once

#include "support/runner.hpp"

namespace plait::test {

/// Calls `f` on a new thread under a seccomp filter, which the threads that it creates inherit. Like systemd's, the
/// filter answers `perf_event_open` and `sched_setattr` by killing the process with SIGSYS.
void under_seccomp(const std::function<void()>& f);

/// Once with the clock that the system offers, and once on a runtime that was created `under_seccomp`.
void on_each_clock(const options& settings, const test_body& body);

}  // namespace plait::test
