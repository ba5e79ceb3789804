// The monitor: a thread without a processor that looks at the others' once a millisecond, more often while tasks have
// been blocking, and not at all while the runtime is idle. It never allocates, logs or creates a thread.
//
// It examines each processor whose maintenance is overdue: it samples the holder, decides by policy/preemption.hpp, and
// applies that. It takes the processor from a thread that sleeps. For one that computes it starts a timer, so that the
// thread preempts itself, and takes the processor only if no timer does that in time.
#pragma once

#include "threads/worker_threads.hpp"

#include <thread>
#include <vector>

namespace plait::detail {

class monitor {
 public:
  /// `on_idle` is called each time that it goes to sleep, and must be async-signal-safe.
  monitor(scheduler& shared, const worker_threads& threads, job_thread& upkeep, std::function<void()> on_idle);

  /// Throws `std::system_error`.
  void start();
  void stop() noexcept;

  /// Without precise timers, the kernel may leave the monitor or a spare queued behind a thread that computes until its
  /// next tick, unless another thread wakes on that CPU. So this one does nothing but wake while long tasks are about.
  /// The monitor asks the housekeeper to start it.
  job_thread& pacer() noexcept { return pacer_; }

 private:
  /// What is known of the run that a processor was in at the last look.
  struct sample {
    holder* thread = nullptr;
    std::uint32_t switch_count = 0;
    nanos first_seen = 0;
    nanos last_seen = 0;
    nanos cpu_time = 0;
    nanos ran = 0;         // the CPU time that it has used since it was first seen
    bool is_new = true;    // this is the first look at it
    bool sluggish = true;  // it is not known to have used most of the time since the last look
    bool blocked = false;  // at the last look
    nanos due_at = never;  // `ran` when it should first have preempted itself
    int refusals = 0;      // attempts to take the processor that found the lease open
    yield_detector yields{};
  };

  /// One look at every processor.
  struct look {
    nanos now = 0;
    nanos next = 0;
    bool watch_events = false;  // look again as soon as the reactor has any
    std::optional<bool> events = std::nullopt;

    void again_in(nanos delay) noexcept { next = std::min(next, delay == never ? never : now + delay); }
  };

  void run() noexcept;
  void pace() noexcept;
  nanos interval(nanos now) const noexcept;
  bool try_sleep_until_needed(nanos now) noexcept;
  void sleep(nanos duration) const noexcept;

  void examine(processor& subject, sample& seen, look& present) noexcept;
  static void take_sample(const processor& subject, holder& thread, sample& seen, nanos now) noexcept;
  /// False if the thread is not blocked.
  bool handle_blocked(processor& subject, sample& seen, demand waiting, look& present) noexcept;
  void handle_computing(processor& subject, sample& seen, demand waiting, look& present) noexcept;
  /// True if the thread's own timer will preempt it soon.
  bool leave_to_timer(sample& seen, action what, bool for_woken, nanos now) noexcept;
  void note_attempt(holder* loser, sample& seen, look& present) noexcept;

  scheduler& shared_;
  const worker_threads& threads_;
  job_thread& upkeep_;
  const std::function<void()> on_idle_;
  job_thread pacer_{"plait-pacer", [this] { pace(); }};
  bool wants_pacer_ = false;
  std::vector<sample> samples_;
  std::atomic<bool> stopping_{false};
  std::thread thread_;
};

}  // namespace plait::detail
