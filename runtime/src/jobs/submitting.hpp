#pragma once

#include "jobs/pool_core.hpp"

namespace plait::detail {

/// As `submit_job`, but the job may exceed the queue's limit.
void submit_job_now(new_job& job);

}  // namespace plait::detail
