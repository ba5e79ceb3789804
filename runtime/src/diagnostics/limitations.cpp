#include "diagnostics/limitations.hpp"

#include <plait/runtime/log.hpp>

#include "os/threads.hpp"

namespace plait::detail {

void log_limitations(scheduler& owner) noexcept {
  static constinit std::atomic<bool> told_of_filter{false};
  static constinit std::atomic<bool> told_of_timers{false};
  if (owner.simulated() != nullptr) return;
  if (has_seccomp_filter() && !told_of_filter.exchange(true)) {
    lowlevel::log(lowlevel::log_level::info,
                  "under a seccomp filter, plait does without perf_event_open, sched_setattr and sched_setaffinity: "
                  "a long task may delay others for a few milliseconds more");
  }
  if (!owner.alert().has_coarse_timers() && !told_of_timers.exchange(true)) {
    lowlevel::log(lowlevel::log_level::warning,
                  "the system refuses timer_create (by a seccomp filter, or RLIMIT_SIGPENDING): a long task loses its "
                  "processor, but its thread may go on computing");
  }
}

}  // namespace plait::detail
