// Finds where tasks wait by looking at all of them now and then, which costs a wait itself nothing.
#pragma once

#include "diagnostics/profile/stack_table.hpp"

namespace plait::detail {

/// Counts `duration` for each task of the process that waits now, unless it waits for children, which count for it.
void sample_waits(stack_table& table, nanos duration);

}  // namespace plait::detail
