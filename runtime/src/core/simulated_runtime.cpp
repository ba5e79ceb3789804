#include <plait/testing.hpp>

#include "scheduler/scheduler.hpp"

#include <random>

namespace plait {
namespace {

detail::settings simulated_settings(const testing::conditions& given) {
  std::optional<std::uint64_t> seed = given.seed ? given.seed : detail::seed_from_environment();
  if (!seed) {
    seed = std::random_device()();
    lowlevel::log(lowlevel::log_level::info, "to replay this simulation, set PLAIT_SEED=" + std::to_string(*seed));
  }
  detail::settings chosen = detail::resolve({.procs = 1, .preemption = false});
  chosen.simulated = {*seed, given.shuffle};
  return chosen;
}

}  // namespace

testing::simulated_runtime::simulated_runtime(const conditions& given)
    : runtime(std::in_place, simulated_settings(given)) {}

std::uint64_t testing::simulated_runtime::seed() noexcept { return scheduler_of(*this).config().simulated->seed; }

}  // namespace plait
