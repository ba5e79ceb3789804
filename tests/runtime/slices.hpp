// The durations that the tests of the policy are written in.
#pragma once

#include "runtime/src/config/tuning.hpp"

namespace plait::detail {

constexpr nanos one_slice = tuning::default_time_slice;
constexpr nanos patient_slice = tuning::patient_slices * one_slice;
constexpr nanos short_turn = tuning::slices_in_short_turn * one_slice;

}  // namespace plait::detail
