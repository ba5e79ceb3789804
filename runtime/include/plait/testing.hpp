// Runs tasks under virtual time and a shuffled schedule that a seed replays exactly.
#pragma once

#include <plait/runtime.hpp>

#include <optional>

namespace plait::testing {

struct conditions {
  /// Chooses the schedule. If unset: `PLAIT_SEED`, or else a random one, which is logged.
  std::optional<std::uint64_t> seed = std::nullopt;
  /// With false, tasks run in the order in which they became runnable.
  bool shuffle = true;
};

/// A runtime that runs one task at a time, picked at random at each await, and whose clock jumps to the next timer
/// whenever no task can run. Inside its tasks, `plait::steady_clock::now()` returns that clock.
class simulated_runtime : public runtime {
 public:
  simulated_runtime() : simulated_runtime(conditions{}) {}
  /// Throws `std::system_error(invalid_argument)` if `PLAIT_SEED` is no number.
  explicit simulated_runtime(const conditions& given);

  std::uint64_t seed() noexcept;
};

/// As `plait::run`, on a `simulated_runtime`.
template <lowlevel::work W>
decltype(auto) simulate(const conditions& given, W&& what, spawn_site site = PLAIT_HERE) {
  return simulated_runtime(given).block_on(std::forward<W>(what), site);
}

template <lowlevel::work W>
decltype(auto) simulate(W&& what, spawn_site site = PLAIT_HERE) {
  return simulate({}, std::forward<W>(what), site);
}

}  // namespace plait::testing
