// What the test of plug-ins runs, in the program and in each plug-in.
#pragma once

#include <unistd.h>

#include <array>
#include <atomic>
#include <plait/runtime/runtime.hpp>

namespace plait::test {

/// The threads of two loops; zero until each has started.
using loop_threads = std::array<std::atomic<pid_t>, 2>;
using loop_observer = bool (*)(const loop_threads&);

/// Calls `observe` while two endless loops share one processor.
inline bool with_two_loops(loop_observer observe) {
  loop_threads threads{};
  std::atomic<bool> stop{false};
  runtime rt({.procs = 1});
  for (std::atomic<pid_t>& thread : threads) {
    rt.spawn([&] {
      for (thread = ::gettid(); !stop;) {
      }
    });
  }
  const bool seen = observe(threads);
  stop = true;
  return seen;
}

}  // namespace plait::test
