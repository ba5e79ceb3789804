// A runtime's options, checked, and completed from the environment and the machine.
#pragma once

#include <plait/runtime/options.hpp>

namespace plait::detail {

constexpr int max_procs = 1024;

struct settings {
  int procs;
  bool procs_chosen;   // by an option or the environment, so it does not follow the cgroup's quota
  int max_threads;     // worker threads; with fewer than `procs`, fewer tasks run at once
  poller_kind poller;  // `automatic` if nobody chose
  bool preemption;
  std::string thread_name;
  std::function<void()> on_thread_start;
  std::function<void()> on_thread_stop;
};

/// Throws `std::system_error(invalid_argument)`, naming the option or variable and its value. A variable is read only
/// if its option was left open.
settings resolve(const options& given);

/// `procs` if it is from 0 to `max_procs`; else throws as `resolve` does.
int checked_procs(quantity procs);

}  // namespace plait::detail
