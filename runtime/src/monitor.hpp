// The monitor: a thread without a processor that looks at the others' once a millisecond, more often while one is in
// trouble, and not at all while the runtime is idle. It never allocates, logs or makes a thread.
//
// A processor whose tick has not moved is *stuck*. If work waits that nobody else will do, the monitor takes the
// processor at once from a thread that sleeps. A task that computes is first asked to yield, and loses it only if it
// does not.
#pragma once

#include "handoff.hpp"
#include "monitor_alarm.hpp"
#include "settings.hpp"

#include <thread>
#include <vector>

namespace plait::detail {

class monitor {
 public:
  explicit monitor(scheduler& owner);

  void start();
  void stop() noexcept;

  monitor_alarm alarm;

 private:
  /// What is known of the task that a processor was running at the last look.
  struct sighting {
    std::uint32_t tick = 0;
    nanos since = 0;
    nanos asked_at = 0;             // zero if it has not been asked to yield
    nanos ran = 0;                  // its CPU time while it was watched
    int refusals = 0;               // retakes that found the bracket open
    const worker* timed = nullptr;  // whose CPU clock was read, when, and what it said
    nanos timed_at = 0;
    nanos cpu = 0;
  };

  /// What waits for a processor, in order of haste.
  enum class demand : std::uint8_t { none, backlog, queued, urgent };

  /// The state of one round of looks.
  struct round {
    nanos now = 0;
    nanos next = 0;           // when the next must be
    bool any_moving = false;  // some processor will do the shared work soon
    bool any_between_tasks = false;
    bool watch_events = false;
    bool events_known = false;
    bool events = false;

    void look_again_by(nanos when) noexcept { next = std::min(next, when); }
  };

  void run() noexcept;
  void look(round& state) noexcept;
  void examine(processor& subject, worker& holder, sighting& seen, bool stuck, round& state) noexcept;
  /// Whether a task from the same spawn site has lately had to be preempted.
  bool has_record(const worker& holder) const noexcept;
  /// Notes the holder's CPU time. True unless it is known to have used most of the time since the last look.
  static bool time_thread(const worker& holder, sighting& seen, bool stuck, nanos now) noexcept;
  bool is_blocked(const worker& holder, bool stuck, bool sluggish, round& state) const noexcept;
  /// Asks the task to yield, once. True when it has had time to.
  bool has_ignored_request(processor& subject, sighting& seen, round& state) noexcept;
  void preempt(processor& subject, sighting& seen, nanos due, handoff::cause why, round& state) noexcept;
  demand local_demand(const processor& subject) const noexcept;
  demand shared_demand(round& state) const noexcept;
  /// When a computing task must give way, which is `never` if it need not, and why.
  std::pair<nanos, handoff::cause> verdict(const processor& subject, const worker& holder, const sighting& seen,
                                           demand waiting, nanos now) const noexcept;
  void retake(processor& subject, sighting& seen, handoff::cause why, round& state) noexcept;
  nanos rest_after(const round& state) const noexcept;
  void sleep(nanos span) const noexcept;

  scheduler& owner_;
  std::atomic<bool> stopping_{false};
  std::vector<sighting> sightings_;
  std::vector<std::pair<processor*, bool>> suspects_;  // with whether each is stuck
  nanos last_look_ = 0;
  nanos last_blocked_ = 0;    // when a processor was last taken from a sleeping thread
  nanos last_preempted_ = 0;  // and from a computing one
  int blocked_streak_ = 0;
  std::thread thread_;
};

}  // namespace plait::detail
