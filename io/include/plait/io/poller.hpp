#pragma once

#include <plait/runtime/options.hpp>

namespace plait {

/// The poller that serves the running task: `epoll` if that was asked for or the kernel refuses a ring, and else
/// `io_uring`. Throws `std::logic_error` outside a task.
poller_kind active_poller();

}  // namespace plait
