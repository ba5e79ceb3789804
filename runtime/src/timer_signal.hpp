// Stops a thread that computes without a processor. The signal comes from a relative, periodic timer on the thread's
// own CPU clock, which the kernel delivers on the way back to user mode, so it never interrupts a sleeping call.
#pragma once

#include "worker.hpp"

namespace plait::detail {

/// Slices to ask the kernel for, beside its default for workers. A thread that wakes displaces one whose slice is
/// longer.
constexpr nanos service_slice = 100 * microsecond;
constexpr nanos spare_slice = 200 * microsecond;
constexpr nanos computing_slice = 20 * millisecond;

/// What the signal does. It does nothing inside a bracket, a marked call or a spin lock.
void take_turns_if_stoppable() noexcept;

/// Once per process. Signals that are not ours go on to the handler that was there.
void install_timer_signal() noexcept;
/// Whether the handler is ours, and has none of the program's to pass signals on to.
bool timer_signal_is_unshared() noexcept;

/// For the worker's own thread. If the system refuses the timer, the thread is simply never stopped.
void create_timer_signal(worker& self) noexcept;
void destroy_timer_signal(worker& self) noexcept;

/// Needs the lock of `handoff`.
void arm_timer_signal(worker& target) noexcept;
void disarm_timer_signal(worker& self) noexcept;

}  // namespace plait::detail
