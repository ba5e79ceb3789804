// The runtime's own file descriptors.
#pragma once

#include "os/clock.hpp"

namespace plait::detail {

class owned_fd {
 public:
  /// Takes the result of the call named `origin`, and throws `std::system_error` if that failed.
  owned_fd(int fd, const char* origin);
  owned_fd(const owned_fd&) = delete;
  owned_fd& operator=(const owned_fd&) = delete;
  ~owned_fd();
  int get() const noexcept { return fd_; }

 private:
  int fd_;
};

/// Grows the process's table of descriptors ahead of need. Once a process has several threads, each doubling of the
/// table stops every thread that opens a descriptor for 10 to 30 ms. That is also how long this takes, the first time.
void grow_descriptor_table(int any_open_fd) noexcept;

// These are async-signal-safe.

/// Waits for at most `duration` until either descriptor is readable, and tells whether `fd` may be. Where the kernel
/// refuses to poll, as it does once RLIMIT_NOFILE is 0, it sleeps a little and returns true.
bool await_readable(int fd, int other_fd, nanos duration) noexcept;

/// Sets a timerfd to expire once.
void set_timer(int timer, nanos deadline) noexcept;

}  // namespace plait::detail
