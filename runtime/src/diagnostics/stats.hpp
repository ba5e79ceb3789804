// A runtime's counters, and the sampling of scheduler waits.
//
// A task's record has no room for a time, and reading the clock costs more than a task switch. So each thread counts
// down the tasks that it makes ready, and notes the time of only the last, in a table. The stride follows the thread's
// pace, which keeps samples about 100 µs apart, and each sample weighs as much as its stride.
#pragma once

#include "scheduler/scheduler.hpp"

namespace plait::detail {

/// For a task that is about to be queued, by a thread whose countdown has run out.
void begin_sample(task_record& task) noexcept;

/// With `count_tasks` it takes time in proportion to their number.
runtime_stats read_stats(scheduler& owner, bool count_tasks);

/// The calling task's runtime, for `this_runtime::name`. Throws `std::logic_error` outside a task.
scheduler& observed_scheduler(const char* name);

}  // namespace plait::detail
