#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <plait/runtime/options.hpp>

#include "support/process.hpp"

namespace plait::test {

inline bool io_uring_is_allowed() { return syscall(SYS_io_uring_setup, 0, nullptr) < 0 && errno == EFAULT; }

/// What gives io_uring where the system allows it. Under ThreadSanitizer the default does not.
inline poller_kind ring_poller() {
  return thread_sanitizer && io_uring_is_allowed() ? poller_kind::io_uring : poller_kind::automatic;
}

}  // namespace plait::test
