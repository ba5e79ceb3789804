// The runtime's constants, with some changed so that a run of a few tasks reaches the rare paths.
#pragma once

#define tuning shipped_tuning  // NOLINT(readability-identifier-naming)
#include "runtime/src/config/tuning.hpp"
#undef tuning

#include <type_traits>

namespace plait::detail::tuning {

// A name that is declared below hides the shipped one. Its type comes from there, so that it cannot outlive that.
using namespace shipped_tuning;
#define MODEL_TUNE(name) constexpr decltype(shipped_tuning::name) name  // NOLINT(bugprone-macro-parentheses)

MODEL_TUNE(max_procs) = 4;
MODEL_TUNE(ring_capacity) = 4;
MODEL_TUNE(transfer_size) = 2;
MODEL_TUNE(offer_capacity) = 2;
MODEL_TUNE(most_switches_per_round) = 3;
MODEL_TUNE(owner_only_switch) = 40 * microsecond;
MODEL_TUNE(streak_for_bias) = 1;
MODEL_TUNE(bias_interval) = 0;
MODEL_TUNE(idle_pause) = 0;
MODEL_TUNE(most_idle_pauses) = 1;
MODEL_TUNE(slow_call) = 0;  // a call that has been slow once stays so

// A model may set these before it starts a runtime.
inline std::remove_const_t<decltype(shipped_tuning::most_reserve_threads)> most_reserve_threads = 0;
inline auto spare_lifetime = shipped_tuning::spare_lifetime;

}  // namespace plait::detail::tuning
