// A thread for what may take long, or wait for a lock that a stopped thread holds, and that no task waits for: reading
// the cgroup's quota, returning memory, and looking for a deadlock.
#pragma once

#include "os/futex.hpp"

#include <functional>
#include <thread>

namespace plait::detail {

class housekeeper {
 public:
  explicit housekeeper(std::function<void()> job) noexcept : job_(std::move(job)) {}

  /// Starts the thread, unless it runs. False if the system refuses. Calls of this and `stop` must not overlap.
  bool start() noexcept;
  void stop() noexcept;

  /// Has the job done once `delay` has passed, or earlier if that is asked for already. Async-signal-safe.
  void request(nanos delay) noexcept;

 private:
  void run() noexcept;

  const std::function<void()> job_;
  event_count changed_;
  std::atomic<nanos> due_{0};
  std::atomic<bool> stopping_{false};
  std::thread thread_;
};

}  // namespace plait::detail
