#include "scheduler/alertness.hpp"

#include <unistd.h>

#include "os/cpu_timers.hpp"

#include <cerrno>

namespace plait::detail {

alertness::~alertness() {
  if (probe_fd_ >= 0) close(probe_fd_);
}

void alertness::probe_precise_timers() noexcept {
  const std::scoped_lock guard(probe_mutex_);
  if (probed_) return;
  errno = 0;
  // It stays open, so that no worker has to open the machine's first.
  probe_fd_ = open_precise_timer(0, tuning::default_time_slice);
  probed_ = probe_fd_ >= 0 || (errno != EMFILE && errno != ENFILE && errno != ENOMEM);
  precise_timers_.store(probe_fd_ >= 0, std::memory_order_relaxed);
}

}  // namespace plait::detail
