// Who holds which processor. Every change of hands happens here, under one lock that the timer signal's handler may
// take.
//
// Invariants, whenever the lock is free:
//  - A processor is held by one worker, or idle, or dead.
//  - No processor is idle while a preempted thread is in line for one.
//  - Each idle processor has a sleeper in the waiting room, or a thread has been asked for.
//  - The monitor is awake, or its alarm is near, unless every processor is idle or an idle one has a sleeper.
//
// Preempting a task costs a thread, so it is rationed. Each task that is preempted in a hurry adds to a *debt*, which
// is repaid when the task gives its thread back, or else slowly with time. Its spawn site is marked as heavy, and
// unstarted tasks from there go to a *backlog* that stays shut while there is debt and a thread in line. So a queue of
// long jobs runs on a few threads, and other work passes it.
#pragma once

#include <plait/runtime/lowlevel/list.hpp>
#include <plait/runtime/lowlevel/spin_lock.hpp>

#include "worker.hpp"

#include <array>

namespace plait::detail {

class handoff {
 public:
  /// How long a preempted thread computes before the next in line does.
  static constexpr nanos turn = 10 * millisecond;
  /// How long a processor stays with one side while both queued tasks and preempted threads want it.
  static constexpr nanos share_of_threads = 2 * millisecond;
  static constexpr nanos share_of_tasks = 2 * millisecond;

  enum class cause : std::uint8_t {
    blocked,   // the holder sleeps, or is in a marked call
    hurry,     // it computes, and tasks wait that should not wait long
    patience,  // it computes, and tasks have waited as long as `patience()`
    rotation,  // it computes, and a preempted thread's turn has come
  };

  explicit handoff(scheduler& owner) noexcept : owner_(owner) {}

  // These need no lock, and may be out of date.
  int idle() const noexcept { return idle_count_.load(std::memory_order_relaxed); }
  int sleepers() const noexcept { return sleepers_.load(std::memory_order_relaxed); }
  int spares() const noexcept { return spare_count_.load(std::memory_order_relaxed); }
  bool threads_in_line() const noexcept { return line_length_.load(std::memory_order_relaxed) > 0; }
  int debt() const noexcept { return debt_.load(std::memory_order_relaxed); }
  bool backlog_is_open() const noexcept { return debt() == 0 || !threads_in_line(); }
  /// False as long as nothing has been preempted, which spares workers the two tests that follow from that.
  bool contested() const noexcept { return contested_.load(std::memory_order_relaxed); }
  bool is_heavy(std::uint8_t site) const noexcept { return heavy_sites_[site].load(std::memory_order_relaxed); }
  /// How long work waits behind a computing task when it is in no hurry. It grows with the preempted threads.
  nanos patience() const noexcept;

  // For a worker between tasks.

  /// After the monitor has interfered with its task: undoes the marks of that.
  void recover(worker& self) noexcept;
  /// Sleeps as a spare until it has a processor. False if the thread should end instead.
  bool acquire(worker& self) noexcept;
  /// Gives the processor to the first thread in line, if it is that side's time or there is `nothing_to_do`.
  bool lend(worker& self, processor& home, bool nothing_to_do) noexcept;
  /// Gives up an empty processor. True if the worker now counts as a sleeper, and must call `wake_up`.
  bool go_idle(worker& self, processor& home) noexcept;
  /// Takes an idle processor if there is one.
  processor* wake_up(worker& self, bool was_sleeper) noexcept;
  /// Gives up the processor if it is beyond the present number.
  bool retire_if_surplus(worker& self, processor& home) noexcept;
  void forget_heavy_sites() noexcept;

  // For a worker inside a task.

  /// Takes an idle processor, if it needs one and there is one. True if it has a processor.
  bool try_regain(worker& self) noexcept;
  /// Waits in line for a processor, unless it has one.
  void regain(worker& self) noexcept;
  /// Gives up the processor before a wait that is known to be long.
  void abandon(worker& self) noexcept;
  /// The timer signal: passes the processor on if its turn is over, and then waits for one.
  void take_turns(worker& self) noexcept;

  // For the monitor.

  /// Makes the task that ran at `tick` yield at its next await.
  void ask(processor& from, std::uint32_t tick) noexcept;
  /// Takes the processor from the task that ran at `tick`, and finds it a holder. False if the moment has passed.
  bool retake(processor& from, std::uint32_t tick, cause why) noexcept;
  /// Lets every stopped thread go on, because one may hold a lock that the runtime's progress depends on.
  void release_stopped_threads() noexcept;
  void let_debt_age(nanos now) noexcept;
  /// Makes the kernel think again about the CPUs that computing threads are on. When it has passed over a thread that
  /// woke, it otherwise does so only at its next tick, up to 4 ms later; but it also does when a thread's clock is
  /// read.
  void jog_kernel() noexcept;
  /// True if the monitor may sleep until it is woken.
  bool monitor_may_sleep() noexcept;
  void note_monitor_awake() noexcept;

  // For the scheduler.

  /// Brings processors to life, or retires them, to match the present number.
  void resize() noexcept;
  /// Makes every worker's `acquire` return false.
  void dismiss_workers() noexcept;
  bool dismissed() const noexcept { return dismissed_.load(std::memory_order_acquire); }

 private:
  class section;

  void wake_later(worker& receiver) noexcept;
  void give(processor& what, worker& to) noexcept;
  void detach(worker& self, processor& home) noexcept;
  void place(processor& what, bool for_tasks, nanos now) noexcept;
  void make_idle(processor& what) noexcept;
  bool take_idle(worker& self) noexcept;
  bool give_to_spare(processor& what) noexcept;
  void give_to_line(processor& what, nanos now) noexcept;
  void join_line(worker& self, bool at_front) noexcept;
  void leave_line(worker& self) noexcept;
  void mark_preempted(worker& self) noexcept;
  void line_up(worker& self) noexcept;
  void wait_in_line(worker& self) noexcept;
  void update_contested() noexcept;
  void call_monitor() noexcept;
  bool any_is_held() const noexcept;

  scheduler& owner_;

  // Read at every task switch, and seldom written.
  alignas(cache_line) std::atomic<bool> contested_{false};
  std::atomic<bool> dismissed_{false};
  std::array<std::atomic<bool>, 256> heavy_sites_{};

  alignas(cache_line) lowlevel::spin_lock lock_;
  std::atomic<int> idle_count_{0};
  std::atomic<int> sleepers_{0};
  std::atomic<int> spare_count_{0};
  std::atomic<int> line_length_{0};
  std::atomic<int> preempted_{0};
  std::atomic<int> debt_{0};
  nanos debt_changed_ = 0;
  worker* to_wake_ = nullptr;
  bool any_heavy_ = false;
  lowlevel::intrusive_list<processor> idle_;  // the last to fall idle first
  lowlevel::intrusive_list<worker> spares_;   // likewise, so that the others retire
  lowlevel::intrusive_list<worker> line_;
};

}  // namespace plait::detail
