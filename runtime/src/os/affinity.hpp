// Hints to the kernel about which CPU a thread should use next. Each narrows a thread's affinity for a moment, during
// which that thread runs none of the user's code, and does nothing under a seccomp filter. All are async-signal-safe.
//
// On a busy machine the kernel stops looking for idle CPUs. It then queues a woken thread behind one that computes, and
// leaves two such threads on one CPU for milliseconds.
#pragma once

#include <sched.h>

#include "os/guarded.hpp"

namespace plait::detail {

/// The CPU that the calling thread is on, or -1.
inline int this_cpu() noexcept { return sched_getcpu(); }

/// How many online CPUs the mask of a thread has; of the caller, for zero. Zero if the kernel does not say.
int count_cpus_of(pid_t thread) noexcept;
/// By the main thread's mask, as it was when this was first called.
bool process_has_one_cpu() noexcept;

/// Lets a thread that is queued on this CPU run.
inline void yield_cpu() noexcept { sched_yield(); }

/// Moves the calling thread to a CPU outside `taken`, if it may use any.
void leave_cpus(const cpu_set_t& taken) noexcept;

/// Lets a thread that is about to sleep have the one that it wakes take over its CPU.
class cpu_steering {
 public:
  // For the thread that is steered, on each side of its sleep.
  void allow(pid_t self) noexcept { state_.lock()->sleeper = self; }
  void end() noexcept;

  /// For the thread that wakes it, just before. It does nothing unless that one sleeps.
  void steer_here() noexcept;

 private:
  struct state {
    pid_t sleeper = 0;
    bool narrowed = false;
    cpu_set_t usual{};
  };
  // The system calls are made under this lock, or the thread could go on before its affinity is restored.
  guarded<state> state_;
};

}  // namespace plait::detail
