// What the replay knows of each thread, task and region at one moment of the trace.
#pragma once

#include "ledger.hpp"

namespace plait_trace {

struct thread_state {
  std::uint32_t id = 0;
  std::uint32_t runtime = 0;
  std::uint32_t processor = 0;
  number task = nowhere;
  bool guessing = true;  // `task` stands in for whichever it ran as the trace began
  bool heard_of = false;
  bool in_syscall = false;
  bool handed_off = false;  // in this turn, so its task yields for want of a processor, and not for having computed
  cause without_processor = unknown_cause;  // why it has no processor; unknown while it has one

  cause doing() const noexcept {
    if (without_processor != unknown_cause) return in_syscall ? syscall_blocking : without_processor;
    return in_syscall ? syscall_execution : execution;
  }
};

struct task_state {
  std::uint64_t id = 0;
  nanos since = 0;
  nanos woken_at = 0;
  thread_state* thread = nullptr;
  number woken_from = nowhere;  // a track
  number stands_for = nowhere;  // the parent in whose place it runs
  number bodies = 0;            // while one runs in its place, its own waiting is no time spent
  cause waiting = unknown_cause;
  cause next_wait = unknown_cause;  // set if it was made ready before it had stopped
  bool has_origin = false;
  bool has_run = false;
  bool only_found = false;  // by the snapshot, which may have seen a later state than its time says
  bool alive = true;
};

struct open_region {
  std::string_view name;
  nanos begin;
  times spent_before;
};

}  // namespace plait_trace
