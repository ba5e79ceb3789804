// What the whole process holds and has done, as the kernel and the allocator see it.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#ifdef __has_feature
#define PLAIT_TEST_HAS_FEATURE(name) __has_feature(name)
#else
#define PLAIT_TEST_HAS_FEATURE(name) 0
#endif
#if defined(__SANITIZE_THREAD__) || PLAIT_TEST_HAS_FEATURE(thread_sanitizer)
#define PLAIT_TEST_TSAN 1
#else
#define PLAIT_TEST_TSAN 0
#endif
#if defined(__SANITIZE_ADDRESS__) || PLAIT_TEST_HAS_FEATURE(address_sanitizer)
#define PLAIT_TEST_ASAN 1
#else
#define PLAIT_TEST_ASAN 0
#endif

namespace plait::test {

constexpr bool thread_sanitizer = PLAIT_TEST_TSAN != 0;
constexpr bool address_sanitizer = PLAIT_TEST_ASAN != 0;

/// The size of a stress test: `count`, or a tenth of it under a sanitizer.
constexpr int scaled(int count) noexcept { return thread_sanitizer || address_sanitizer ? count / 10 : count; }

/// A thread that has just been joined may still be counted: compare with `eventually`.
long thread_count();
long descriptor_count();
/// Only sockets, pipes and child processes. A runtime opens and closes other descriptors whenever it needs to.
long io_descriptor_count();

/// How often the living threads, other than the caller, have left a CPU.
long context_switches();

/// How often the caller has gone to sleep.
long own_sleep_count();

/// Calls of `malloc` and its relatives, and so of `new` and `throw`, on all threads. It does not allocate.
long allocation_count() noexcept;

/// Resident memory. Under a sanitizer, which keeps what is freed, the bytes allocated and not yet freed instead.
long memory_in_use();

std::chrono::nanoseconds process_cpu_time() noexcept;
std::chrono::nanoseconds thread_cpu_time() noexcept;

/// Blocks until `holds()`, for a state that no event announces. False if it never did in a long while.
bool eventually(const std::function<bool()>& holds);

/// Forks once the threads that earlier tests left to finish, such as the one that closes sockets, have ended. In the
/// child of a process with several, a lock may be held for ever, and ThreadSanitizer allows no new thread.
pid_t fork_when_alone();

/// Sets an environment variable while it lives; null unsets it. No other thread may be reading the environment.
class scoped_variable {
 public:
  scoped_variable(const char* name, const char* value);
  scoped_variable(const scoped_variable&) = delete;
  scoped_variable& operator=(const scoped_variable&) = delete;
  ~scoped_variable();

 private:
  const char* name_;
  std::optional<std::string> before_;
};

}  // namespace plait::test
