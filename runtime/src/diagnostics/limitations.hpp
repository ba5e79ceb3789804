#pragma once

#include "scheduler/scheduler.hpp"

namespace plait::detail {

/// Logs what the system is known to deny the runtime: each thing once in the life of the process.
void log_limitations(scheduler& owner) noexcept;

}  // namespace plait::detail
