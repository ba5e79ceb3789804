#include "os/affinity.hpp"

#include <unistd.h>

#include "os/threads.hpp"

#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

namespace plait::detail {
namespace {

/// False if there is nothing to choose, or no way to.
bool read_affinity(pid_t thread, cpu_set_t& cpus) noexcept {
  return !has_seccomp_filter() && sched_getaffinity(thread, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) > 1;
}

bool set_affinity(pid_t thread, const cpu_set_t& cpus) noexcept {
  return sched_setaffinity(thread, sizeof cpus, &cpus) == 0;
}

/// The kernel remembers what was asked for, and would keep the thread to `usual` when its cpuset grows. So it asks for
/// every CPU, unless that gives it more than it had.
void restore_affinity(const cpu_set_t& usual) noexcept {
  cpu_set_t cpus;
  std::memset(&cpus, 0xff, sizeof cpus);
  if (!set_affinity(0, cpus) || !read_affinity(0, cpus) || !CPU_EQUAL(&cpus, &usual)) set_affinity(0, usual);
}

}  // namespace

int count_cpus_of(pid_t thread) noexcept {
  std::array<cpu_set_t, 16> mask{};
  return sched_getaffinity(thread, sizeof mask, mask.data()) == 0 ? CPU_COUNT_S(sizeof mask, mask.data()) : 0;
}

bool process_has_one_cpu() noexcept {
  static constinit std::atomic<int> count{-1};
  if (count.load(std::memory_order_relaxed) < 0) {
    const int saved = errno;
    count.store(count_cpus_of(getpid()), std::memory_order_relaxed);
    errno = saved;
  }
  return count.load(std::memory_order_relaxed) == 1;
}

void leave_cpus(const cpu_set_t& taken) noexcept {
  cpu_set_t usual;
  if (!read_affinity(0, usual)) return;
  cpu_set_t vacant;
  CPU_AND(&vacant, &usual, &taken);
  CPU_XOR(&vacant, &vacant, &usual);
  if (CPU_COUNT(&vacant) > 0 && set_affinity(0, vacant)) restore_affinity(usual);
}

void cpu_steering::end() noexcept {
  const auto own = state_.lock();
  own->sleeper = 0;
  if (std::exchange(own->narrowed, false)) restore_affinity(own->usual);
}

void cpu_steering::steer_here() noexcept {
  const int cpu = this_cpu();
  const auto other = state_.lock();
  if (other->sleeper == 0 || other->narrowed || !read_affinity(other->sleeper, other->usual)) return;
  if (!CPU_ISSET(cpu, &other->usual)) return;
  cpu_set_t here{};
  CPU_SET(cpu, &here);
  other->narrowed = set_affinity(other->sleeper, here);
}

}  // namespace plait::detail
