// The calls that this folder and scheduler/ make into a later one, structured/. There are two: the one below, and
// `children::child_ended`, which a public header declares. Besides these, any folder may call the probes.
#pragma once

#include <plait/runtime/detail/context.hpp>

namespace plait::detail {

/// Runs a task whose status says `bound`, if it may run here and now.
void run_bound(task_record& record) noexcept;

}  // namespace plait::detail
