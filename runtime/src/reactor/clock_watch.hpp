// Wakes the tasks that wait for a time on another clock when the system clock is set, or the machine resumes.
#pragma once

#include <plait/runtime/lowlevel/wait_queue.hpp>

namespace plait::detail {

/// It has no descriptor until it is first needed. Threads: any.
class clock_watch {
 public:
  /// The event of each change will come to the epoll set `epoll`, with `token`.
  clock_watch(int epoll, std::uint64_t token) noexcept : epoll_(epoll), token_(token) {}
  clock_watch(const clock_watch&) = delete;
  clock_watch& operator=(const clock_watch&) = delete;
  ~clock_watch();

  /// Lists `who` until the next change. False if the system refuses to report changes.
  bool add(lowlevel::waiter& who) noexcept;
  void remove(lowlevel::waiter& who) noexcept { queue_.delist(who); }

  /// For whoever receives the event: tells every waiter to read its clock again.
  void on_change(lowlevel::wake_list& wakes) noexcept;

 private:
  bool start() noexcept;

  const int epoll_;
  const std::uint64_t token_;
  std::atomic<int> timer_{-1};
  lowlevel::wait_queue queue_;
};

}  // namespace plait::detail
