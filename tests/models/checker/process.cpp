// Threads, their own variables, futexes, `membarrier` and timer signals, as the kernel and the libraries supply them.
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>

#include "engine.hpp"

#include <cerrno>
#include <csignal>
#include <cstring>
#include <memory>
#include <thread>
#include <utility>

namespace model {

/// How -femulated-tls describes a thread-local variable.
struct thread_variable {
  std::size_t size;
  std::size_t alignment;
  void* unused;
  const void* initial;  // null for zeros
};

namespace {

/// Room for a few things, the first `size` of which are there.
template <class T>
struct few {
  std::array<T, 10> items{};
  std::size_t size = 0;
};

struct thread_state {
  few<std::pair<const thread_variable*, void*>> variables;
  few<std::pair<void (*)(void*), void*>> destructors;
  sigval signal_value{};
  bool timer_armed = false;
  bool in_handler = false;
  bool narrowed = false;
};

per_thread<thread_state> thread_states;
struct sigaction signal_action;

long refuse(int error) noexcept {
  errno = error;
  return -1;
}

long futex(const std::uint32_t* word, int operation, std::uint32_t expected, const timespec* deadline) noexcept {
  step();
  if (operation == FUTEX_WAKE_PRIVATE) {
    wake_all(word);
  } else if (*word == expected) {
    block_until(word, deadline != nullptr ? to_nanos(*deadline) : no_deadline);
  }
  return 0;
}

long membarrier(int command) noexcept {
  if (command == MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) return choose(8) == 0 ? refuse(EPERM) : 0;
  heavy_fence();
  return 0;
}

thread_state& owner_of(timer_t timer) noexcept { return *static_cast<thread_state*>(timer); }
thread_state& thread_of(pid_t id) noexcept {
  return thread_states.at(id != 0 ? static_cast<std::size_t>(id) : this_thread());
}
bool& is_locked(pthread_mutex_t* mutex) noexcept { return *reinterpret_cast<bool*>(mutex); }

}  // namespace

void deliver_signal() noexcept {
  thread_state& self = thread_states[this_thread()];
  if (!self.timer_armed || self.in_handler || choose(8) != 0) return;
  siginfo_t info{};
  info.si_code = SI_TIMER;
  info.si_value = self.signal_value;
  record("takes the timer signal", nullptr, 0, nullptr);
  if (choose(4) == 0) stall_soon();  // so that what the handler has just read is out of date
  self.in_handler = true;
  signal_action.sa_sigaction(SIGURG, &info, nullptr);
  self.in_handler = false;
}

void destroy_thread_locals() noexcept {
  thread_state& self = thread_states[this_thread()];
  while (self.destructors.size > 0) {
    const auto [destroy, object] = self.destructors.items[--self.destructors.size];
    destroy(object);
  }
  while (self.variables.size > 0)
    deallocate(self.variables.items[--self.variables.size].second, __builtin_return_address(0));
}

bool affinity_is_narrowed() noexcept { return thread_of(0).narrowed; }

void reset_process() noexcept {
  thread_states = {};
  signal_action = {};
}

MODEL_DEFINE("__emutls_get_address", void*, address_in_thread, (const thread_variable* variable)) {
  auto& [items, size] = thread_states[this_thread()].variables;
  for (std::size_t i = 0; i < size; ++i) {
    if (items[i].first == variable) return items[i].second;
  }
  void* object = std::memset(allocate(variable->size, variable->alignment), 0, variable->size);
  if (variable->initial != nullptr) std::memcpy(object, variable->initial, variable->size);
  items.at(size++) = {variable, object};
  return object;
}

MODEL_WRAP("__cxa_thread_atexit", int, at_thread_exit, (void (*destroy)(void*), void* object)) {
  auto& [items, size] = thread_states[this_thread()].destructors;
  items.at(size++) = {destroy, object};
  return 0;
}

MODEL_WRAP("syscall", long, fake_syscall, (long number, long first, long second, long third, long fourth)) {
  if (number == SYS_membarrier) return membarrier(static_cast<int>(first));
  if (number != SYS_futex) return refuse(ENOSYS);
  return futex(reinterpret_cast<const std::uint32_t*>(first), static_cast<int>(second),
               static_cast<std::uint32_t>(third), reinterpret_cast<const timespec*>(fourth));
}

MODEL_WRAP("pthread_create", int, fake_pthread_create,
           (pthread_t * made, const void* /*attributes*/, void (*body)(void*), void* argument)) {
  const int thread = start_thread(body, argument);
  *made = static_cast<pthread_t>(thread);
  return thread < 0 ? EAGAIN : 0;
}

MODEL_WRAP("pthread_join", int, fake_pthread_join, (pthread_t thread)) {
  join_thread(static_cast<int>(thread));
  return 0;
}

MODEL_WRAP("pthread_tryjoin_np", int, fake_pthread_tryjoin, (pthread_t thread)) {
  return has_ended(thread) ? fake_pthread_join(thread) : EBUSY;
}

// The two members of `std::thread` that libstdc++ has compiled. The object is nothing but a `pthread_t`.
using thread_body = std::unique_ptr<std::thread::_State>;
MODEL_WRAP("_ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE", void,
           start_std_thread, (pthread_t * self, thread_body body)) {
  const auto enter = [](void* given) { thread_body(static_cast<thread_body::pointer>(given))->_M_run(); };
  *self = static_cast<pthread_t>(start_thread(enter, body.release()));
}
MODEL_WRAP("_ZNSt6thread4joinEv", void, join_std_thread, (pthread_t * self)) {
  join_thread(static_cast<int>(std::exchange(*self, 0)));
}

MODEL_WRAP("pthread_mutex_trylock", int, try_lock_mutex, (pthread_mutex_t * mutex)) {
  step();
  if (std::exchange(is_locked(mutex), true)) return EBUSY;
  acquire(mutex);
  return 0;
}
MODEL_WRAP("pthread_mutex_lock", int, lock_mutex, (pthread_mutex_t * mutex)) {
  while (try_lock_mutex(mutex) != 0) block(mutex, false);
  return 0;
}
MODEL_WRAP("pthread_mutex_unlock", int, unlock_mutex, (pthread_mutex_t * mutex)) {
  release(mutex);
  is_locked(mutex) = false;
  wake_all(mutex);
  return 0;
}

MODEL_WRAP("sched_yield", int, fake_sched_yield, ()) {
  relax();
  step();
  return 0;
}

MODEL_WRAP("sched_getcpu", int, fake_sched_getcpu, ()) { return 0; }
MODEL_WRAP("sched_getaffinity", int, fake_getaffinity, (pid_t thread, std::size_t /*size*/, cpu_set_t* cpus)) {
  *cpus = {};
  CPU_SET(0, cpus);
  if (!thread_of(thread).narrowed) CPU_SET(1, cpus);
  return 0;
}
MODEL_WRAP("sched_setaffinity", int, fake_setaffinity, (pid_t thread, std::size_t /*size*/, const cpu_set_t* cpus)) {
  thread_of(thread).narrowed = CPU_COUNT(cpus) == 1;
  return 0;
}

MODEL_WRAP("sigaction", int, fake_sigaction, (int /*number*/, const struct sigaction* action, struct sigaction* old)) {
  if (old != nullptr) *old = signal_action;
  if (action != nullptr) signal_action = *action;
  return 0;
}

MODEL_WRAP("timer_create", int, fake_timer_create, (clockid_t /*clock*/, const sigevent* event, timer_t* timer)) {
  *timer = &thread_states[this_thread()];
  owner_of(*timer).signal_value = event->sigev_value;
  return 0;
}
MODEL_WRAP("timer_settime", int, fake_timer_settime, (timer_t timer, int /*flags*/, const itimerspec* when)) {
  owner_of(timer).timer_armed = to_nanos(when->it_value) != 0;
  return 0;
}
MODEL_WRAP("timer_delete", int, fake_timer_delete, (timer_t timer)) {
  owner_of(timer).timer_armed = false;
  return 0;
}

MODEL_WRAP("gettid", int, fake_gettid, ()) { return static_cast<int>(this_thread()); }
MODEL_WRAP("getpid", int, fake_getpid, ()) { return 0; }
MODEL_WRAP("fcntl", long, fake_fcntl, ()) { return refuse(EINVAL); }
MODEL_WRAP("pthread_sigmask", int, fake_sigmask, ()) { return 0; }

MODEL_WRAP("__assert_fail", void, fail_assertion, (const char* condition)) {
  record("finds an invariant broken", nullptr, 0, __builtin_return_address(0));
  fail(condition);
}

}  // namespace model
