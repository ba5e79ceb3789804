// Says what a shutdown is waiting for, once it has made no progress for `lowlevel::holdup_patience`.
#pragma once

#include "scheduler/scheduler.hpp"

namespace plait::detail {

/// For the thread that stops the runtime.
class holdup_watch {
 public:
  explicit holdup_watch(scheduler& owner) noexcept : owner_(owner) {}

  /// Reports the tasks if that is due. Returns when to look again; `never` after a report.
  nanos look() noexcept;
  /// Logs the tasks, after words that end in a verb.
  void report(const char* opening) noexcept;

  /// How long a worker may take to end, and the report of one that takes longer.
  static nanos thread_patience() noexcept;
  static void report_threads(const char* opening) noexcept;

 private:
  scheduler& owner_;
  // As they were at the last progress.
  std::uint64_t spawned_ = 0;
  std::uint64_t finished_ = 0;
  nanos due_ = 0;  // of the next look
  int idle_looks_ = 0;
  bool reported_ = false;
};

}  // namespace plait::detail
