// Where idle workers sleep: one epoll set that holds the sockets, an alarm for the earliest timer, and a bell.
//
// Every idle worker waits in the set, and the kernel wakes one of them for each event. So no worker is "the poller" or
// "the timekeeper", and none has to wake a successor when it leaves to run a task.
//
// The kernel lets one thread at a time collect the events of a set. So a large runtime spreads its sockets over inner
// sets, one for every eight processors, and a worker that hears of one collects from that alone.
#pragma once

#include <sys/epoll.h>

#include <plait/runtime/lowlevel/poller.hpp>
#include <plait/runtime/lowlevel/spin_lock.hpp>

#include "system.hpp"

#include <algorithm>
#include <deque>

namespace plait::detail {

class alignas(cache_line) waiting_room : public lowlevel::list_links {
 public:
  struct news {
    bool bell = false;
    bool alarm = false;  // it is now unset: the receiver must expire the timers and set it again
  };

  waiting_room(int procs, std::uint64_t runtime);
  waiting_room(const waiting_room&) = delete;
  waiting_room& operator=(const waiting_room&) = delete;
  ~waiting_room();

  int socket_sets() const noexcept { return std::max(static_cast<int>(inner_sets_.size()), 1); }

  /// Collects at most `most` events, and has the poller wake the tasks that waited for them.
  news wait(bool block, std::size_t most, lowlevel::wake_list& wakes) noexcept;

  /// Waits for at most `span` until there are events, and consumes none. It also ends when `other_fd` is readable.
  bool has_events(nanos span = 0, int other_fd = -1) const noexcept;

  /// Makes one call of `wait` report the bell.
  void ring_bell() const noexcept;

  /// The same, but if the alarm is known to be near, the bell comes with it, which spares a wake-up.
  void ring_bell_soon() noexcept;
  /// For whoever has heard the alarm and set it again: notes whether it is near.
  void expect_alarm() noexcept;

  /// Brings the alarm forward to `deadline`, if it is set for later.
  void set_alarm_by(nanos deadline) noexcept {
    if (deadline < alarm_time()) move_alarm(deadline);
  }
  nanos alarm_time() const noexcept { return alarm_time_.load(std::memory_order_seq_cst); }

  std::error_code watch(lowlevel::poller& owner, int fd, std::uint32_t events, std::uint64_t token) noexcept;
  void unwatch(int fd) const noexcept;
  static void unwatch(int fd, std::uint64_t runtime) noexcept;
  void attach(lowlevel::poller& owner) noexcept {
    if (poller() == nullptr) poller_.store(&owner, std::memory_order_release);
  }
  /// Null until the first socket is used.
  lowlevel::poller* poller() const noexcept { return poller_.load(std::memory_order_acquire); }

 private:
  const owned_fd& set_of(int fd) const noexcept;
  void move_alarm(nanos deadline) noexcept;

  std::uint64_t runtime_;  // its serial
  owned_fd epoll_;
  owned_fd bell_;
  owned_fd alarm_;
  std::deque<owned_fd> inner_sets_;
  std::atomic<lowlevel::poller*> poller_{nullptr};
  std::atomic<nanos> alarm_time_{never};
  lowlevel::spin_lock alarm_lock_;
  bool alarm_is_near_ = false;
  bool bell_waits_ = false;
};

}  // namespace plait::detail
