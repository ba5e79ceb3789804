// The profile: where the process spends CPU time, and where its tasks wait. `go tool pprof` reads the file.
#pragma once

#include <plait/runtime/lowlevel/compiler.hpp>

#include <cstddef>
#include <cstdint>
#include <string>

namespace plait {

struct profile_options {
  /// Samples for each second of a thread's CPU time, from 1 to 1,000.
  int frequency = 100;
  /// For the different stacks that were seen, from 64 KiB to 64 GiB. The time of those that find no room is kept, under
  /// the function "(dropped)".
  std::size_t memory = std::size_t{32} << 20;
};

struct profile_totals {
  std::uint64_t samples = 0;  // of CPU time
  std::uint64_t dropped = 0;  // those of them that have no stack
};

// A process has one profile at a time, which covers all its runtimes. Any thread or task may call these. They throw
// `std::system_error` for a bad option, if the file cannot be written or if the system does not allow profiling, and
// `std::logic_error` when out of order.

/// Creates `path`, and takes samples until `stop_profile`, or until the program exits.
void start_profile(const std::string& path, profile_options settings = {});

/// Ends the profile, and writes its file. It reads the program's symbols for that, as a blocking call.
profile_totals stop_profile();

}  // namespace plait
