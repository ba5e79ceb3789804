// Threads, as the kernel sees them.
#pragma once

#include <sys/types.h>

#include "os/clock.hpp"

#include <functional>
#include <thread>

namespace plait::detail {

/// Starts a thread that runs none of the program's code and takes none of its signals. Throws `std::system_error`.
std::thread start_service_thread(const char* name, std::function<void()> body);

void name_this_thread(const char* name) noexcept;

// The rest is async-signal-safe, and allocates nothing.

/// Whether a thread of this process sleeps in the kernel, rather than runs or waits for a CPU. True if /proc cannot
/// say.
bool thread_is_asleep(pid_t thread) noexcept;

/// For a thread that was asleep just now: whether that is on one of glibc's locks, which are a `std::mutex` and the
/// lock of `malloc` or of a `FILE`. True also if it has woken since, as such a thread soon does. False if /proc cannot
/// say.
bool thread_waits_for_lock(pid_t thread) noexcept;

/// How many times the calling thread has gone to sleep.
long count_own_sleeps() noexcept;

/// Whether a seccomp filter applies to the calling thread. Such a filter may answer a call by killing the process, so
/// the runtime then leaves out perf events, CPU affinity and `sched_setattr`, which common filters forbid.
bool has_seccomp_filter() noexcept;

/// Has the kernel run the calling thread as soon as its timed sleeps end: it removes the timer slack and, on Linux
/// 6.12 or later, asks for a short slice, which displaces threads with longer ones and leaves its share unchanged. New
/// threads and processes inherit both, so this is only for a thread that creates none.
void wake_promptly() noexcept;

}  // namespace plait::detail
