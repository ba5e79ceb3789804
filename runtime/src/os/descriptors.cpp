#include "os/descriptors.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

namespace plait::detail {

owned_fd::owned_fd(int fd, const char* origin) : fd_(fd) {
  if (fd < 0) throw std::system_error(errno, std::system_category(), origin);
}

owned_fd::~owned_fd() { close(fd_); }

void grow_descriptor_table(int any_open_fd) noexcept {
  constexpr long most = 1 << 15;  // which takes 256 KiB of the kernel's memory
  static constinit std::atomic<int> size{0};
  const int wanted = static_cast<int>(std::min(sysconf(_SC_OPEN_MAX), most));
  if (size.exchange(wanted, std::memory_order_relaxed) >= wanted) return;
  if (const int last = fcntl(any_open_fd, F_DUPFD_CLOEXEC, wanted - 1); last >= 0) close(last);
}

bool await_readable(int fd, int other_fd, nanos duration) noexcept {
  std::array<pollfd, 2> watched{{{fd, POLLIN, 0}, {other_fd, POLLIN, 0}}};
  const timespec limit = to_timespec(duration);
  if (ppoll(watched.data(), other_fd < 0 ? 1 : 2, duration == never ? nullptr : &limit, nullptr) >= 0)
    return watched[0].revents != 0;
  if (errno == EINTR) return false;
  sleep_for(std::min(duration, duration == never ? 10 * millisecond : millisecond));
  return true;
}

void set_timer(int timer, nanos deadline) noexcept {
  const itimerspec when{{}, to_timespec(std::max<nanos>(deadline, 1))};  // zero would disarm it
  timerfd_settime(timer, TFD_TIMER_ABSTIME, &when, nullptr);
}

}  // namespace plait::detail
