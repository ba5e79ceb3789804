#include "reactor/clock_watch.hpp"

#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "os/clock.hpp"

namespace plait::detail {

clock_watch::~clock_watch() {
  if (const int timer = timer_.load(std::memory_order_relaxed); timer >= 0) close(timer);
}

bool clock_watch::start() noexcept {
  const int timer = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK);
  if (timer < 0) return false;
  // The timer never expires. Each change of the clock cancels it anew, which is an edge, so it need never be read.
  const itimerspec when{{}, to_timespec(never)};
  epoll_event event{EPOLLIN | EPOLLET, {.u64 = token_}};
  const bool watching = timerfd_settime(timer, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &when, nullptr) == 0 &&
                        epoll_ctl(epoll_, EPOLL_CTL_ADD, timer, &event) == 0;
  int none = -1;
  if (!watching || !timer_.compare_exchange_strong(none, timer)) close(timer);  // another thread may have been first
  return watching;
}

bool clock_watch::add(lowlevel::waiter& who) noexcept {
  return (timer_.load() >= 0 || start()) && queue_.enlist_unless(who, [] { return false; });
}

void clock_watch::on_change(lowlevel::wake_list& wakes) noexcept {
  const lowlevel::spin_guard guard(queue_.lock);
  queue_.waiters.wake_all(wakes, lowlevel::waiter::state::idle);
}

}  // namespace plait::detail
