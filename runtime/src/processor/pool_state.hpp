// Who holds which processor, and every way in which that changes. `processor_pool` keeps this under a spin lock, which
// the timer signal's handler may take. A change wakes no thread: it lists that in `follow_up`, for after the unlocking.
//
// Invariants:
//  - A processor is held by one thread, or idle, or retired.
//  - No processor is idle while a thread is stopped for want of one.
//  - Each idle processor has a worker asleep in the reactor, or a thread has been requested.
//  - The monitor is awake, or its alarm is near, unless every processor is idle or an idle one has a sleeping worker.
//    The alarm is set under the lock, or a later time could overwrite an earlier one.
#pragma once

#include "policy/preemption.hpp"
#include "processor/holder.hpp"
#include "processor/monitor_alarm.hpp"
#include "queue/global_queue.hpp"

namespace plait::detail {

/// Only `pool_state` writes these. Any thread may read them, and find them out of date.
struct pool_counts {
  // Read by busy workers, and seldom written.
  alignas(cache_line) std::atomic<int> procs{0};
  std::atomic<int> stopped{0};
  std::atomic<bool> dismissed{false};

  alignas(cache_line) std::atomic<int> idle{0};
  std::atomic<int> sleepers{0};  // workers in the reactor
  std::atomic<int> spares{0};
  std::atomic<int> preempted{0};  // threads that have been preempted since their task's last await
  std::atomic<std::uint64_t> handoffs{0};
  std::atomic<std::uint64_t> preemptions{0};
};

struct follow_up {
  std::array<holder*, 8> to_wake{};
  std::size_t wake_count = 0;
  processor* vacated = nullptr;  // it is idle or retired, and may still have work
  bool opened = false;           // a submission may have opened
  bool needs_thread = false;
  bool used_spare = false;
  bool caller_sleeps = false;  // so the thread that it wakes should take over its CPU
};

class pool_state {
 public:
  pool_state(pool_counts& counts, global_queue& global, nanos time_slice, int alarm_fd) noexcept
      : counts_(counts), global_(global), time_slice_(time_slice), alarm_(alarm_fd) {}

  /// Brackets each change.
  void begin(nanos now) noexcept { now_ = now; }
  follow_up finish() noexcept { return std::exchange(follow_up_, {}); }

  // For a worker between tasks.

  /// Clears its yield request, takes it off the stopped threads, and stops counting it as long or preempted.
  void end_run(holder& self) noexcept;
  /// Gives it an idle processor that has no sleeping worker, or else lists it as a spare. True in the first case.
  bool take_or_become_spare(holder& self) noexcept;
  /// For a spare that has been woken. True if it has a processor, which is then its own.
  bool claim(holder& self) noexcept;
  /// False if it has a processor now, or if it must stay so that `reserve` spares remain.
  bool try_remove_spare(holder& self, int reserve) noexcept;
  /// Has the oldest spares look at the size of the reserve again.
  void wake_reserve() noexcept;
  bool threads_have_turn(processor& home, bool woken_waits) noexcept;
  /// Gives its processor to the first stopped thread, or retires it if it is surplus. False if neither applies.
  bool pass_on(holder& self) noexcept;
  /// Gives up a processor that has no work. True if the worker now counts as a sleeper, and must call `wake_up`.
  bool go_idle(holder& self) noexcept;
  void wake_up(holder& self, bool was_sleeper) noexcept;

  // For a worker inside a task.

  /// True if it has a processor: its own, or one that was idle.
  bool try_regain(holder& self) noexcept { return self.has_processor() || take_idle(self); }
  /// The same after a marked call. It may also take one from a spare that has yet to wake, or all who return meanwhile
  /// would have to queue their tasks, and each of those would need a spare woken too.
  bool try_regain_after_call(holder& self) noexcept;
  /// As `try_regain`, but else it joins the stopped threads.
  bool regain_or_stop(holder& self) noexcept;
  /// Gives up its processor before it blocks.
  void release(holder& self, demand waiting, bool awaits_job) noexcept;
  /// Passes its processor to a spare, unless another is idle or it is owed its turn. True if it has.
  bool make_room(holder& self) noexcept;
  /// For one that computes without a processor: counts it as preempted, and then as `regain_or_stop`.
  void stop_computing(holder& self) noexcept;

  // For the monitor and the timer signal's handler. Each does nothing if the processor's `switch_count` has changed.

  /// Fills in what the pool knows.
  void describe(const processor& subject, computing_task& task) const noexcept;
  /// Carries out any action but `none`. Returns the holder if it has lost the processor. `caller` is null for the
  /// monitor.
  holder* interrupt(processor& subject, std::uint32_t switch_count, action what, nanos ran,
                    const holder* caller) noexcept;
  /// Takes the processor from a holder that is blocked, and returns that.
  holder* retake(processor& subject, std::uint32_t switch_count, const blocked_task& task) noexcept;
  /// Lets stopped threads go on without a processor until their next timer signal. True if some are left to do.
  bool let_stopped_threads_run() noexcept;

  /// True if the monitor may sleep until its alarm.
  bool monitor_may_sleep() noexcept;
  monitor_alarm& alarm() noexcept { return alarm_; }

  // For the scheduler.

  void set_procs(int procs) noexcept { counts_.procs.store(procs, std::memory_order_relaxed); }
  /// How many idle processors have no sleeping worker. Without the lock, the two counts may be of different moments.
  int unattended() const noexcept { return std::max(count(counts_.idle) - count(counts_.sleepers), 0); }
  /// Brings a processor into use, or retires it, as the present number says.
  void review(processor& subject) noexcept;
  /// Makes workers end when they next have no processor. True if some spares are left to wake.
  bool dismiss() noexcept;

  void check_invariants() const noexcept;

 private:
  enum class recipient : std::uint8_t { tasks, stopped_thread };

  void place(processor& vacant, recipient first) noexcept;
  void place_after_blocking(processor& vacant, demand waiting) noexcept;
  holder* next_to_resume() const noexcept;
  void note_blocked(holder& self, bool waits_for_others, demand& waiting) noexcept;
  void give(processor& vacant, holder& to) noexcept;
  void give_and_wake(processor& vacant, holder& to) noexcept;
  processor& detach(holder& from) noexcept;
  void make_idle(processor& vacant) noexcept;
  bool take_idle(holder& self) noexcept;
  void stop(holder& self) noexcept;
  void unstop(holder& self) noexcept;
  void mark_long(holder& self) noexcept;
  void mark_preempted(holder& self, nanos ran) noexcept;
  void forget_long(holder& self, bool ended) noexcept;
  void begin_turn(holder& self, int number) const noexcept;
  bool is_surplus(const processor& subject) const noexcept { return subject.index() >= count(counts_.procs); }
  static int count(const std::atomic<int>& which) noexcept { return which.load(std::memory_order_relaxed); }

  pool_counts& counts_;
  global_queue& global_;  // its lock is taken inside ours
  const nanos time_slice_;
  nanos now_ = 0;
  follow_up follow_up_;
  monitor_alarm alarm_;

  int held_ = 0;
  holder* waking_spare_ = nullptr;            // the last that was given a processor, until it claims that
  holder* still_running_ = nullptr;           // the last that the monitor preempted, until it really stops
  nanos stopped_since_ = 0;                   // since when some thread has been stopped
  lowlevel::intrusive_list<processor> idle_;  // the last to fall idle first
  lowlevel::intrusive_list<holder> spares_;   // likewise, so that the others end
  lowlevel::intrusive_list<holder> stopped_;  // by rank
};

}  // namespace plait::detail
