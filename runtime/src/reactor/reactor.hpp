// Where idle workers sleep: one epoll set that holds the sockets, a timerfd (the *alarm*) for the earliest timer, and
// an eventfd for wake-ups.
//
// Every idle worker waits in the set, and the kernel wakes one of them for each event. So no worker is "the poller" or
// "the timekeeper", and none has to wake a successor when it leaves to run a task.
#pragma once

#include <plait/runtime/lowlevel/poller.hpp>

#include "os/descriptors.hpp"
#include "os/guarded.hpp"
#include "reactor/clock_watch.hpp"

namespace plait::detail {

class alignas(cache_line) reactor {
 public:
  struct poll_result {
    bool wake_up = false;
    bool alarm = false;  // it is now unset: the receiver must expire the timers and set it again
  };

  /// Throws `std::system_error`.
  reactor();

  /// Collects events, and has the poller wake the tasks that waited for them.
  poll_result wait(bool block, lowlevel::wake_list& wakes) noexcept;

  /// Waits for at most `duration` until there are events, and consumes none. It also ends when `other_fd` is readable.
  bool has_events(nanos duration = 0, int other_fd = -1) const noexcept;

  /// Makes one call of `wait` report a wake-up.
  void wake_one() const noexcept;

  /// Brings the alarm forward to `deadline`, if it is set for later.
  void set_alarm_by(nanos deadline) noexcept {
    if (deadline < alarm_time()) move_alarm(deadline);
  }
  nanos alarm_time() const noexcept { return alarm_time_.load(std::memory_order_seq_cst); }

  clock_watch& clock_changes() noexcept { return clock_changes_; }

  std::error_code watch(lowlevel::poller& owner, int fd, std::uint32_t events, std::uint64_t token) noexcept;
  void unwatch(int fd) const noexcept;
  void attach(lowlevel::poller& owner) noexcept {
    if (poller() == nullptr) poller_.store(&owner, std::memory_order_release);
  }
  /// Null until the first socket is used.
  lowlevel::poller* poller() const noexcept { return poller_.load(std::memory_order_acquire); }

 private:
  void move_alarm(nanos deadline) noexcept;

  owned_fd epoll_;
  owned_fd wake_up_;
  guarded<owned_fd> alarm_;
  std::atomic<nanos> alarm_time_{never};  // changes only with `alarm_` locked
  std::atomic<lowlevel::poller*> poller_{nullptr};
  clock_watch clock_changes_;
};

}  // namespace plait::detail
