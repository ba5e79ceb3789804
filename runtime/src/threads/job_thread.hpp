// A thread that does one job whenever it is asked to.
#pragma once

#include "os/futex.hpp"

#include <functional>
#include <thread>

namespace plait::detail {

class job_thread {
 public:
  job_thread(const char* name, std::function<void()> job) noexcept : name_(name), job_(std::move(job)) {}

  /// Starts the thread, unless it runs, with the job due. False if the system refuses. Calls of this and `stop` must
  /// not overlap.
  bool start() noexcept;
  void stop() noexcept;

  /// Has the job done once `delay` has passed, or earlier if that is asked for already. Async-signal-safe.
  void request(nanos delay) noexcept;

 private:
  void run() noexcept;

  const char* const name_;
  const std::function<void()> job_;
  event_count changed_;
  std::atomic<nanos> due_{0};
  std::atomic<bool> stopping_{false};
  std::thread thread_;
};

}  // namespace plait::detail
