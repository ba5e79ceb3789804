// `~runtime` cancels every task, but finishes the plain calls that it has accepted. So a loop of plain calls goes on
// through that one kind of cancellation, if it is the spawned task's own or is only wrapped in a placement. Each task
// may finish one loop so, or one that runs loop after loop until it is cancelled would never end.
#pragma once

#include <plait/runtime/detail/context.hpp>

namespace plait::detail {

/// For a runner of a loop of plain calls that `owner` awaits: whether it is to ignore its cancellation. `at_end` says
/// that no index is left.
bool drain_finishes_loop(task_record& owner, bool at_end) noexcept;

}  // namespace plait::detail
