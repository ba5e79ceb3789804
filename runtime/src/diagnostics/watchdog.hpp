// The thread that reports on a runtime while it runs: the scheduler's state at intervals, stalled tasks, and the dump
// on a signal. There is none unless one of those was asked for.
#pragma once

#include "config/settings.hpp"
#include "diagnostics/thread_list.hpp"

#include <thread>
#include <unordered_map>

namespace plait::detail {

class watchdog {
 public:
  explicit watchdog(scheduler& owner) noexcept : owner_(owner), chosen_(owner.config().observing) {}

  /// Throws `std::system_error`; `stop` must follow in any case.
  void start();
  void stop() noexcept;

  /// For a worker that has just counted a run.
  static void note_activity() noexcept {
    light_fence();  // pairs with the heavy one in look_or_sleep()
    if (this_watched_thread.watchdog_sleeps.load(std::memory_order_relaxed)) [[unlikely]]
      wake();
  }

  /// Whether the signal's present handler is the one that asks for a dump.
  static bool handles(int signal_number) noexcept;

 private:
  struct suspect {
    std::uint64_t runs;
    nanos since;
    bool asked = false;
    bool reported = false;
  };

  void run() noexcept;
  static void wake() noexcept;
  /// Looks for stalls. True if it may sleep until a worker wakes it.
  bool look_or_sleep(nanos now);
  void print_state(nanos elapsed) const;
  /// False if no task has run since the last look.
  bool look_for_stalls(nanos now);
  void judge(const thread_sample& seen, suspect& history, nanos now);
  bool report_stall(const thread_sample& seen, nanos duration) const;

  scheduler& owner_;
  const observation_settings& chosen_;
  std::atomic<bool> stopping_{false};
  std::uint32_t signals_answered_ = 0;
  std::unordered_map<pid_t, suspect> suspects_;
  nanos next_report_ = 0;
  std::thread thread_;
};

}  // namespace plait::detail
