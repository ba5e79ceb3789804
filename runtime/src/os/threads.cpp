#include "os/threads.hpp"

#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/signals.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <span>
#include <string_view>
#include <system_error>

namespace plait::detail {
namespace {

/// Reads the start of /proc/self/task/THREAD/`file` into `buffer`. Empty if it cannot.
std::string_view read_thread_file(pid_t thread, std::string_view file, std::span<char> buffer) noexcept {
  std::array<char, 64> path{};
  char* end = std::ranges::copy(std::string_view("/proc/self/task/"), path.data()).out;
  end = std::to_chars(end, end + 16, thread).ptr;
  *end++ = '/';
  std::ranges::copy(file, end);
  const int fd = open(path.data(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return {};
  const ssize_t size = read(fd, buffer.data(), buffer.size());
  close(fd);
  return {buffer.data(), size > 0 ? static_cast<std::size_t>(size) : 0};
}

/// Removes a number, and the space after it, from the front of `text`. Zero if there is none.
std::uint64_t take_number(std::string_view& text) noexcept {
  const bool hexadecimal = text.starts_with("0x");
  std::uint64_t number = 0;
  const char* end =
      std::from_chars(text.begin() + (hexadecimal ? 2 : 0), text.end(), number, hexadecimal ? 16 : 10).ptr;
  text = {end == text.end() ? end : end + 1, text.end()};
  return number;
}

}  // namespace

std::thread start_service_thread(const char* name, std::function<void()> body) {
  const signal_mask_guard mask(all_signals());
  try {
    return std::thread([name, run = std::move(body)] {
      name_this_thread(name);
      run();
    });
  } catch (const std::system_error& error) {
    throw std::system_error(error.code(), "starting the runtime: creating a thread");
  }
}

void name_this_thread(const char* name) noexcept { prctl(PR_SET_NAME, name); }

bool thread_is_asleep(pid_t thread) noexcept {
  std::array<char, 64> buffer{};
  // The line begins "id (name) state", and the name may hold any character.
  const std::string_view line = read_thread_file(thread, "stat", buffer);
  const std::size_t name_end = line.rfind(')');
  return name_end == std::string_view::npos || !line.substr(name_end).starts_with(") R");
}

bool thread_waits_for_lock(pid_t thread) noexcept {
  std::array<char, 96> buffer{};
  // The line has the number of the system call, and then its arguments. A contended lock's word holds 2. Condition
  // variables and semaphores wait by another operation.
  std::string_view line = read_thread_file(thread, "syscall", buffer);
  if (line.starts_with("running")) return true;
  if (take_number(line) != SYS_futex) return false;
  take_number(line);
  return take_number(line) == FUTEX_WAIT_PRIVATE && take_number(line) == 2;
}

long count_own_sleeps() noexcept {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

bool has_seccomp_filter() noexcept { return prctl(PR_GET_SECCOMP) > 0; }

void wake_promptly() noexcept {
  prctl(PR_SET_TIMERSLACK, microsecond);
  if (has_seccomp_filter()) return;
  // The first version of `struct sched_attr`, which glibc declares only since 2.41.
  struct {
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime, deadline, period;
  } attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 || attributes.policy != SCHED_OTHER) return;
  attributes.runtime = 100 * microsecond;  // the least that the kernel takes
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace plait::detail
