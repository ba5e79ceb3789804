#include "os/cpu_timers.hpp"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/shared_object.hpp"
#include "os/threads.hpp"

#include <utility>

namespace plait::detail {
namespace {

/// Each precise timer takes one of the program's descriptors, of which it often has only 1,024.
constexpr int most_precise_timers = 256;
constinit std::atomic<int> precise_timers{0};  // its address also tells our POSIX timers from the program's

void set_period(timer_t timer, nanos period) noexcept {
  const itimerspec setting{to_timespec(period), to_timespec(period)};
  timer_settime(timer, 0, &setting, nullptr);
}

}  // namespace

int open_precise_timer(pid_t thread, nanos period) noexcept {
  if (has_seccomp_filter()) return -1;
  perf_event_attr event{};
  event.type = PERF_TYPE_SOFTWARE;
  event.size = PERF_ATTR_SIZE_VER0;
  event.config = PERF_COUNT_SW_TASK_CLOCK;
  event.sample_period = static_cast<std::uint64_t>(period);
  event.disabled = event.exclude_kernel = event.exclude_hv = 1;
  return static_cast<int>(syscall(SYS_perf_event_open, &event, thread, -1, -1, PERF_FLAG_FD_CLOEXEC));
}

void accept_timer_signal() noexcept {
  note_thread_locals_exist();
  sigset_t ours;
  sigemptyset(&ours);
  sigaddset(&ours, timer_signal);
  pthread_sigmask(SIG_UNBLOCK, &ours, nullptr);
}

bool cpu_timers::create() noexcept {
  handles created{.thread = gettid()};
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = timer_signal;
  event.sigev_value.sival_ptr = &precise_timers;
  event._sigev_un._tid = created.thread;
  created.has_coarse = timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &created.coarse) == 0;
  *handles_.lock() = created;
  return created.has_coarse;
}

void cpu_timers::destroy() noexcept {
  const handles last = std::exchange(*handles_.lock(), {});
  stop_precise();
  if (last.has_coarse) timer_delete(last.coarse);
  coarse_running_.store(false, std::memory_order_relaxed);
}

void cpu_timers::start_coarse() noexcept {
  const auto own = handles_.lock();
  if (!own->has_coarse) return;
  coarse_running_.store(true, std::memory_order_relaxed);
  set_period(own->coarse, 10 * microsecond);  // so that the kernel's next tick finds it expired
}

void cpu_timers::stop_coarse() noexcept {
  if (!coarse_is_running()) return;
  const auto own = handles_.lock();
  coarse_running_.store(false, std::memory_order_relaxed);
  if (own->has_coarse) set_period(own->coarse, 0);
}

bool cpu_timers::start_precise(nanos period) noexcept {
  const auto own = handles_.lock();
  if (precise_is_running()) return true;
  if (own->thread == 0 || precise_timers.load(std::memory_order_relaxed) >= most_precise_timers) return false;
  const int fd = open_precise_timer(own->thread, period);
  if (fd < 0) return false;
  precise_fd_.store(fd, std::memory_order_relaxed);
  precise_period_.store(period, std::memory_order_relaxed);
  const f_owner_ex receiver{F_OWNER_TID, own->thread};
  if (fcntl(fd, F_SETOWN_EX, &receiver) != 0 || fcntl(fd, F_SETSIG, timer_signal) != 0 ||
      fcntl(fd, F_SETFL, O_ASYNC) != 0 || ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) != 0) {
    close(fd);
    return false;
  }
  precise_timers.fetch_add(1, std::memory_order_relaxed);
  precise_running_.store(true, std::memory_order_relaxed);
  return true;
}

void cpu_timers::set_precise_period(nanos period) noexcept {
  if (!precise_is_running() || precise_period() == period) return;
  const auto own = handles_.lock();
  if (!precise_is_running()) return;  // a tick has stopped it meanwhile
  precise_period_.store(period, std::memory_order_relaxed);
  ioctl(precise_fd_.load(std::memory_order_relaxed), PERF_EVENT_IOC_PERIOD, &period);
}

void cpu_timers::stop_precise() noexcept {
  const auto own = handles_.lock();
  if (!precise_running_.exchange(false, std::memory_order_relaxed)) return;
  const int fd = precise_fd_.load(std::memory_order_relaxed);
  ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);  // a forked child's copy of the descriptor would keep it running
  close(fd);
  precise_timers.fetch_sub(1, std::memory_order_relaxed);
}

bool cpu_timers::is_coarse_tick(const siginfo_t& signal) noexcept {
  return signal.si_code == SI_TIMER && signal.si_value.sival_ptr == &precise_timers;
}

bool cpu_timers::is_precise_tick(const siginfo_t& signal) const noexcept {
  return signal.si_code == POLL_IN && signal.si_fd == precise_fd_.load(std::memory_order_relaxed);
}

}  // namespace plait::detail
