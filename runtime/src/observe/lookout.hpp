// The thread that reports on a runtime while it runs: the scheduler's state at intervals, stalled tasks, and the dump
// on a signal. There is none unless one of those was asked for.
#pragma once

#include "observe/threads.hpp"
#include "settings.hpp"

#include <thread>
#include <unordered_map>

namespace plait::detail {

class lookout {
 public:
  lookout(scheduler& owner, observation_settings chosen) noexcept : owner_(owner), chosen_(std::move(chosen)) {}

  /// Throws `std::system_error`; `stop` must follow in any case.
  void start();
  void stop() noexcept;

  /// For a worker that has just begun a stint.
  void note_activity() noexcept {
    light_fence();  // pairs with the heavy one in run()
    if (dormant_.load(std::memory_order_relaxed)) [[unlikely]]
      rouse();
  }

  /// Whether the signal's present handler is the one that asks for a dump.
  static bool handles(int signal_number) noexcept;

 private:
  struct suspect {
    std::uint64_t stint;
    nanos since;
    bool asked = false;
    bool reported = false;
  };

  void run() noexcept;
  void rouse() noexcept;
  void print_state(nanos elapsed) const;
  /// False if no task has run since the last look.
  bool look_for_stalls(nanos now);
  void judge(const thread_sighting& seen, suspect& history, nanos now);
  bool report_stall(const thread_sighting& seen, nanos span) const;

  scheduler& owner_;
  const observation_settings chosen_;
  std::atomic<bool> dormant_{false};  // it has stopped looking for stalls, because no task runs
  std::atomic<bool> stopping_{false};
  std::uint32_t signals_answered_ = 0;
  std::unordered_map<pid_t, suspect> suspects_;
  nanos next_report_ = 0;
  std::thread thread_;
};

}  // namespace plait::detail
