// How many threads long tasks may take.
#pragma once

#include "config/tuning.hpp"

#include <algorithm>

namespace plait::detail {

/// How long a submission with `long_jobs`, at least one for each processor, must go without an ending before one more
/// of its jobs starts. `job_time` is how long the last that did end was long, or zero: jobs like it are waited for.
/// If they are `all_blocked`, they may be waiting for one that has not started, so the delay is short.
constexpr nanos admission_delay(int long_jobs, int procs, nanos job_time, bool all_blocked) noexcept {
  if (all_blocked) return std::clamp(2 * job_time, tuning::admission_delay / procs, 10 * tuning::admission_delay);
  const nanos each = long_jobs / procs;
  return std::max(tuning::admission_delay * (each * each + 1) / procs, 2 * job_time);
}

/// How long a task must have computed before it is preempted for the first time, which costs a thread. This is the one
/// bound on preempted threads: as they pile up the slice grows, until it is longer than the tasks and no more are
/// preempted.
constexpr nanos first_slice(nanos time_slice, int preempted_threads, int procs) noexcept {
  const nanos excess = preempted_threads / procs / tuning::threads_at_first_slice + 1;
  return std::min(time_slice, never / 2 / excess / excess) * excess * excess;
}

/// The period of a worker's precise timer. A saturated server gains nothing from preempting often, and would lose a
/// tenth of its throughput: the period grows with the `slice` from above, and with the time for which woken work has
/// been `behind`.
constexpr nanos tick_period(nanos time_slice, bool task_is_long, nanos slice, nanos behind) noexcept {
  // A long task's is half as long again. One slice would cost it 8% more, and two would double short requests' p99.
  const nanos least = task_is_long ? time_slice + time_slice / 2 : time_slice;
  const nanos wanted = std::min(std::max(slice / 4, behind / 32), tuning::patient_slices * time_slice);
  return std::max(least, wanted - wanted % time_slice);
}

}  // namespace plait::detail
