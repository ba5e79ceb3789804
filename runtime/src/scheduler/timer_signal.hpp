// The process's handler of the signal that the workers' CPU timers send, and the starting of those timers.
#pragma once

#include <plait/runtime/lowlevel/signal_handler.hpp>

#include "processor/holder.hpp"

namespace plait::detail {

/// monitor/self_preemption.cpp installs it, once.
inline constinit lowlevel::signal_handler timer_signal_handler;

// If the program has replaced the handler, these start nothing, since the timers would only pester it.

inline void start_coarse_timer(holder& target) noexcept {
  if (!target.timers().coarse_is_running() && timer_signal_handler.is_installed()) target.timers().start_coarse();
}

inline bool start_precise_timer(holder& target, nanos period) noexcept {
  return target.timers().precise_is_running() ||
         (timer_signal_handler.is_installed() && target.timers().start_precise(period));
}

}  // namespace plait::detail
