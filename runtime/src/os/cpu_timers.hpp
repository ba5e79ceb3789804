// Periodic signals on one thread's own CPU time. Neither kind interrupts a sleeping call, so neither causes EINTR.
//
//  - The *precise* timer is a perf event that counts the thread's time, and fires only in user mode.
//  - The *coarse* timer is a POSIX timer on the thread's CPU clock. The kernel looks at it once a tick (1 to 10 ms),
//    and delivers it on the way back to user mode.
#pragma once

#include <sys/types.h>

#include "os/clock.hpp"
#include "os/guarded.hpp"

#include <csignal>

namespace plait::detail {

constexpr int timer_signal = SIGURG;

/// Opens a perf event that is not yet counting, on a thread of this process or, with zero, on the caller. -1 if the
/// system refuses. The first on the machine takes some tens of milliseconds, and the rest are quick while it is open.
int open_precise_timer(pid_t thread, nanos period) noexcept;

/// Unblocks the signal on the calling thread.
void accept_timer_signal() noexcept;

/// The timers of one thread. Any thread may start or stop them, also from a signal handler. Before `create` and after
/// `destroy`, starting one does nothing.
class cpu_timers {
 public:
  /// For the thread itself. False if the system refuses the coarse timer.
  bool create() noexcept;
  void destroy() noexcept;

  void start_coarse() noexcept;
  void stop_coarse() noexcept;
  bool coarse_is_running() const noexcept { return coarse_running_.load(std::memory_order_relaxed); }

  /// False if the system refuses, or if too many descriptors are in use for this already.
  bool start_precise(nanos period) noexcept;
  void stop_precise() noexcept;
  /// For the thread itself. It does nothing unless the timer runs.
  void set_precise_period(nanos period) noexcept;
  nanos precise_period() const noexcept { return precise_period_.load(std::memory_order_relaxed); }
  bool precise_is_running() const noexcept { return precise_running_.load(std::memory_order_relaxed); }

  /// Whether a signal came from the coarse timer of any thread, or from the precise timer of this one.
  static bool is_coarse_tick(const siginfo_t& signal) noexcept;
  bool is_precise_tick(const siginfo_t& signal) const noexcept;

 private:
  struct handles {
    pid_t thread = 0;  // zero unless it is between `create` and `destroy`
    timer_t coarse{};
    bool has_coarse = false;
  };

  // The system calls are made under this lock, so that the thread cannot end and free a handle during one. Only that
  // thread and the monitor ever take it.
  guarded<handles> handles_;
  std::atomic<bool> coarse_running_{false};
  std::atomic<bool> precise_running_{false};
  std::atomic<nanos> precise_period_{0};
  std::atomic<int> precise_fd_{-1};  // it keeps its number once closed, since a signal may still be on its way
};

}  // namespace plait::detail
