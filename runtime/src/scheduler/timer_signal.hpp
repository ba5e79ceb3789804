// The process's handler of the signal that the workers' CPU timers send, and the starting of those timers.
#pragma once

#include <plait/runtime/lowlevel/signal_handler.hpp>

#include "os/threads.hpp"
#include "scheduler/scheduler.hpp"

namespace plait::detail {

/// monitor/self_preemption.cpp installs it, once. Not inline: GCC would have all the plug-ins of a process share it.
extern constinit lowlevel::signal_handler timer_signal_handler;

// If the program has replaced the handler, these start nothing, since the timers would only pester it.

inline void start_coarse_timer(holder& target) noexcept {
  if (!target.timers().coarse_is_running() && timer_signal_handler.is_reached()) target.timers().start_coarse();
}

inline bool start_precise_timer(holder& target, scheduler& shared) noexcept {
  if (target.timers().precise_is_running()) return true;
  if (!shared.alert().has_precise_timers() || !timer_signal_handler.is_reached()) return false;
  if (target.timers().start_precise(shared.config().time_slice)) return true;
  if (has_seccomp_filter())
    shared.alert().note_precise_timer_refused();  // the program has confined itself since it began
  return false;
}

}  // namespace plait::detail
