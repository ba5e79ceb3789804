// The kernel's services that the scheduler uses. All are async-signal-safe, and none allocates.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <ctime>
#include <limits>

namespace plait::detail {

/// A time on the steady clock, or a span.
using nanos = std::int64_t;
constexpr nanos microsecond = 1'000;
constexpr nanos millisecond = 1'000'000;
constexpr nanos second = 1'000'000'000;
constexpr nanos never = std::numeric_limits<nanos>::max();

/// Two lines, because processors fetch them in pairs.
constexpr std::size_t cache_line = 128;

constexpr timespec to_timespec(nanos time) noexcept { return {time / second, time % second}; }

/// Zero if the clock is that of a thread which has gone.
inline nanos read_clock(clockid_t id) noexcept {
  timespec time{};
  clock_gettime(id, &time);
  return time.tv_sec * second + time.tv_nsec;
}

inline nanos monotonic_now() noexcept { return read_clock(CLOCK_MONOTONIC); }

inline void cpu_relax() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

/// The address need not be valid.
inline void prefetch_to_write(const void* address) noexcept {
#if defined(__x86_64__)
  asm("prefetchw (%0)" ::"r"(address));  // without -mprfchw, the builtin would ask only for a shared copy
#else
  __builtin_prefetch(address, 1);
#endif
}

/// The same for an object that may lie across two cache lines.
inline void prefetch_to_write(const void* address, std::size_t last_byte) noexcept {
  prefetch_to_write(address);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  prefetch_to_write(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(address) + last_byte));
}

/// Orders earlier stores before later loads.
inline void full_fence() noexcept {
#if defined(__x86_64__)
  asm volatile("lock orq $0, -8(%%rsp)" ::: "memory", "cc");  // a fraction of the cost of the compiler's mfence
#else
  std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
}

/// A pair that acts as two full fences, where `light_fence` costs nothing and `heavy_fence` some microseconds. Where
/// the kernel refuses `membarrier` they are two full fences. `prepare_fences` must come before either.
void prepare_fences() noexcept;
void heavy_fence() noexcept;
extern bool has_membarrier;
inline void light_fence() noexcept {
  if (!has_membarrier) [[unlikely]]
    full_fence();
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

/// Adds to a counter that has one writer at a time.
template <class T>
void add_unshared(std::atomic<T>& counter, std::type_identity_t<T> amount) noexcept {
  counter.store(counter.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
}

/// Sleeps while `*word == expected`, until woken or until `deadline`. It may return early.
void futex_wait(const void* word, std::uint32_t expected, nanos deadline = never) noexcept;
void futex_wake(const void* word) noexcept;

/// A count of events that a thread can sleep on: read it, test the condition, and then wait with what was read.
class event_count {
 public:
  std::uint32_t read() const noexcept { return count_.load(std::memory_order_seq_cst); }
  void wait(std::uint32_t seen, nanos deadline = never) const noexcept { futex_wait(&count_, seen, deadline); }
  void signal() noexcept {
    count_.fetch_add(1, std::memory_order_seq_cst);
    futex_wake(&count_);
  }

 private:
  std::atomic<std::uint32_t> count_{0};
};

void sleep_for(nanos span) noexcept;
void spin_until(nanos deadline) noexcept;

/// Waits for at most `span` until either descriptor is readable, and tells whether `fd` may be. Where the kernel
/// refuses to poll, as it does once RLIMIT_NOFILE is 0, it sleeps a little and gives true.
bool await_readable(int fd, int other_fd, nanos span) noexcept;

/// Whether a thread of this process sleeps in the kernel, rather than runs or waits for a CPU. True if /proc cannot
/// say.
bool thread_is_asleep(pid_t thread) noexcept;

/// Asks the kernel to schedule a thread (zero for the caller) in slices of this length (zero for the default), without
/// changing its share. Since Linux 6.12 a thread that wakes displaces one with a longer slice.
void set_kernel_slice(pid_t thread, nanos slice) noexcept;

/// Names the calling thread, and makes its timed sleeps precise.
void set_up_thread(const char* name) noexcept;

/// Sets a timerfd to expire once.
void set_timer(int timer, nanos deadline) noexcept;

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

}  // namespace plait::detail
