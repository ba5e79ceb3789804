// A runtime's options, checked, and completed from the environment and the machine.
#pragma once

#include <plait/runtime/options.hpp>

#include "config/tuning.hpp"

#include <optional>
#include <string>

namespace plait::detail {

using tuning::max_procs;

/// Each is off if it is zero or empty.
struct observation_settings {
  std::string trace_path;
  nanos trace_window = 0;
  std::string profile_path;
  nanos report_interval = 0;
  nanos stall_threshold = 0;
  int dump_signal = 0;
};

struct simulation_settings {
  std::uint64_t seed;
  bool shuffle;
};

struct settings {
  int procs;
  bool procs_chosen;   // by an option or the environment, so it does not follow the cgroup's quota
  int max_threads;     // worker threads; with fewer than `procs`, fewer tasks run at once
  poller_kind poller;  // `automatic` if nobody chose
  bool preemption;
  nanos time_slice = tuning::default_time_slice;
  std::string thread_name;
  std::function<void()> on_thread_start;
  std::function<void()> on_thread_stop;
  observation_settings observing{};
  std::optional<simulation_settings> simulated{};
};

/// Throws `std::system_error(invalid_argument)`, naming the option or variable and its value. A variable is read only
/// if its option was left open.
settings resolve(const options& given);

/// `procs` if it is from 0 to `max_procs`; else throws as `resolve` does.
int checked_procs(quantity procs);

/// `PLAIT_SEED`, if it is set. Throws as `resolve` does.
std::optional<std::uint64_t> seed_from_environment();

}  // namespace plait::detail
