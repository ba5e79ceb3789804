#include "timer_signal.hpp"

#include "scheduler.hpp"

#include <cerrno>
#include <csignal>

namespace plait::detail {
namespace {

struct sigaction previous_action;  // its address also tells our timers from the program's

bool program_had_handler() noexcept {
  return previous_action.sa_handler != SIG_DFL && previous_action.sa_handler != SIG_IGN;
}

void pass_on(int number, siginfo_t* info, void* machine) noexcept {
  if (!program_had_handler()) return;
  if ((previous_action.sa_flags & SA_SIGINFO) != 0) {
    previous_action.sa_sigaction(number, info, machine);
  } else {
    previous_action.sa_handler(number);
  }
}

void on_timer_signal(int number, siginfo_t* info, void* machine) noexcept {
  if (info->si_code != SI_TIMER || info->si_value.sival_ptr != &previous_action) return pass_on(number, info, machine);
  take_turns_if_stoppable();  // if it is not, the next tick tries again
}

bool handler_is_installed() noexcept {
  struct sigaction installed{};
  return sigaction(SIGURG, nullptr, &installed) == 0 && installed.sa_sigaction == on_timer_signal;
}

void set_signal_period(const worker& target, nanos period) noexcept {
  const itimerspec setting{to_timespec(period), to_timespec(period)};
  timer_settime(target.signal_timer, 0, &setting, nullptr);
}

}  // namespace

void take_turns_if_stoppable() noexcept {
  worker* self = current.self;
  if (self == nullptr || self->depth.load(std::memory_order_relaxed) != 0 ||
      self->syscall_depth.load(std::memory_order_relaxed) != 0 || current.locks.load(std::memory_order_relaxed) != 0) {
    return;
  }
  const int saved = errno;
  self->owner.hands.take_turns(*self);
  errno = saved;
}

void install_timer_signal() noexcept {
  [[maybe_unused]] static const bool once = [] {
    struct sigaction action{};
    action.sa_sigaction = on_timer_signal;
    action.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
    return sigaction(SIGURG, nullptr, &previous_action) == 0 && sigaction(SIGURG, &action, nullptr) == 0;
  }();
}

bool timer_signal_is_unshared() noexcept { return handler_is_installed() && !program_had_handler(); }

void create_timer_signal(worker& self) noexcept {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGURG;
  event.sigev_value.sival_ptr = &previous_action;
  event._sigev_un._tid = self.thread_id.load(std::memory_order_relaxed);
  self.has_signal_timer = timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &self.signal_timer) == 0;

  sigset_t urgent;
  sigemptyset(&urgent);
  sigaddset(&urgent, SIGURG);
  pthread_sigmask(SIG_UNBLOCK, &urgent, nullptr);
}

void destroy_timer_signal(worker& self) noexcept {
  if (std::exchange(self.has_signal_timer, false)) timer_delete(self.signal_timer);
}

void arm_timer_signal(worker& target) noexcept {
  if (target.signal_armed || !target.has_signal_timer) return;
  // If the program has replaced our handler, it would only be pestered.
  if (!handler_is_installed()) return;
  target.signal_armed = true;
  set_signal_period(target, 500 * microsecond);
}

void disarm_timer_signal(worker& self) noexcept { set_signal_period(self, 0); }

}  // namespace plait::detail
