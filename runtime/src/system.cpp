#include "system.hpp"

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <plait/runtime/errors.hpp>
#include <plait/runtime/lowlevel/spin_lock.hpp>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <climits>
#include <csignal>
#include <string_view>

// Present if the program runs under ThreadSanitizer, whether or not plait was built with it.
extern "C" [[gnu::weak]] void __tsan_init();  // NOLINT(bugprone-reserved-identifier, cert-*, readability-*)

namespace plait {
namespace detail {

bool has_membarrier = false;

void prepare_fences() noexcept {
  [[maybe_unused]] static const bool once = has_membarrier =
      syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0 &&
      syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0;
}

void heavy_fence() noexcept {
  full_fence();
  // Once it has worked, it fails only for want of kernel memory, or under a filter that was installed since. The light
  // side can no longer be changed then, so the pauses stand in: no CPU holds a store back for a millisecond.
  for (int tries = 0; has_membarrier && tries < 4; ++tries) {
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0) return;
    for (const nanos end = monotonic_now() + millisecond / 4; monotonic_now() < end;) sleep_for(millisecond / 4);
  }
}

void futex_wait(const void* word, std::uint32_t expected, nanos deadline) noexcept {
  const timespec until = to_timespec(deadline);
  // ThreadSanitizer puts a signal off until its thread next calls the C library, so let another thread have it.
  const bool deflects_signals = &__tsan_init != nullptr;
  sigset_t before;
  if (deflects_signals) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
  }
  syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, expected, deadline == never ? nullptr : &until, nullptr,
          FUTEX_BITSET_MATCH_ANY);
  if (deflects_signals) pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void futex_wake(const void* word) noexcept { syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX); }

void sleep_for(nanos span) noexcept {
  const timespec length = to_timespec(span);
  nanosleep(&length, nullptr);
}

bool await_readable(int fd, int other_fd, nanos span) noexcept {
  std::array<pollfd, 2> watched{{{fd, POLLIN, 0}, {other_fd, POLLIN, 0}}};
  const timespec limit = to_timespec(span);
  if (ppoll(watched.data(), other_fd < 0 ? 1 : 2, span == never ? nullptr : &limit, nullptr) >= 0)
    return watched[0].revents != 0;
  if (errno == EINTR) return false;
  sleep_for(std::min(span, span == never ? 10 * millisecond : millisecond));
  return true;
}

void spin_until(nanos deadline) noexcept {
  while (monotonic_now() < deadline) cpu_relax();
}

bool thread_is_asleep(pid_t thread) noexcept {
  constexpr std::string_view folder = "/proc/self/task/";
  constexpr std::string_view file = "/stat";
  std::array<char, 64> text{};
  char* end = std::ranges::copy(folder, text.data()).out;
  std::ranges::copy(file, std::to_chars(end, end + 16, thread).ptr);
  const int fd = open(text.data(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return true;
  const ssize_t size = read(fd, text.data(), text.size());
  close(fd);
  // The line begins "id (name) state", and the name may hold any character.
  const std::string_view line(text.data(), size > 0 ? static_cast<std::size_t>(size) : 0);
  const std::size_t name_end = line.rfind(')');
  return name_end == std::string_view::npos || !line.substr(name_end).starts_with(") R");
}

void set_kernel_slice(pid_t thread, nanos slice) noexcept {
  // The first version of `struct sched_attr`, which glibc declares only since 2.41.
  struct {
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime, deadline, period;
  } attributes{};
  if (syscall(SYS_sched_getattr, thread, &attributes, sizeof attributes, 0) != 0) return;
  if (attributes.policy != SCHED_OTHER) return;
  attributes.runtime = static_cast<std::uint64_t>(slice);
  syscall(SYS_sched_setattr, thread, &attributes, 0);
}

void set_up_thread(const char* name) noexcept {
  prctl(PR_SET_NAME, name);
  prctl(PR_SET_TIMERSLACK, microsecond);
}

void set_timer(int timer, nanos deadline) noexcept {
  const itimerspec when{{}, to_timespec(std::max<nanos>(deadline, 1))};  // zero would disarm it
  timerfd_settime(timer, TFD_TIMER_ABSTIME, &when, nullptr);
}

owned_fd::owned_fd(int fd, const char* origin) : fd_(fd) {
  if (fd < 0) throw_error({errno, std::system_category()}, origin);
}

owned_fd::~owned_fd() { close(fd_); }

}  // namespace detail

void lowlevel::spin_guard::contend(std::atomic_ref<bool> held) noexcept {
  // Each look takes the cache line from the holder, so looks grow rare. A holder that takes longer than the spinning
  // has lost its CPU, and may need ours.
  constexpr int spins = 9;
  constexpr int yields = 4;
  for (int round = 0;; round = std::min(round + 1, spins + yields)) {
    if (round < spins) {
      for (int pauses = 4 << std::min(round, 5); pauses > 0; --pauses) detail::cpu_relax();
    } else if (round < spins + yields) {
      sched_yield();
    } else {
      const int saved = errno;
      detail::sleep_for(20 * detail::microsecond);
      errno = saved;
    }
    if (!held.load(std::memory_order_relaxed) && !held.exchange(true, std::memory_order_acquire)) return;
  }
}

}  // namespace plait
