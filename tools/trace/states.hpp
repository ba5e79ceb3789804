// What the replay knows of each thread and task at one moment of the trace.
#pragma once

#include "ledger.hpp"

namespace plait_trace {

struct thread_state {
  std::uint32_t id = 0;
  std::uint32_t runtime = 0;
  std::uint32_t processor = 0;
  number task = nowhere;
  std::uint64_t named_job = 0;  // the id of one that runs inside `task`, and has given itself a name
  std::uint16_t depth = 0;      // for its next event
  bool guessing = true;         // `task` stands in for whichever it ran as the trace began
  bool heard_of = false;
  bool in_syscall = false;
  bool handed_off = false;  // in this turn, so its task yields for want of a processor, and not for having computed
  cause without_processor = unknown_cause;  // why it has no processor; unknown while it has one

  cause doing() const noexcept {
    if (without_processor != unknown_cause) return in_syscall ? syscall_blocking : without_processor;
    return in_syscall ? syscall_execution : execution;
  }
  /// Nowhere if that is not known.
  number known_task() const noexcept { return guessing ? nowhere : task; }
};

struct task_state {
  std::uint64_t id = 0;
  nanos since = 0;
  nanos woken_at = 0;
  nanos called_for = 0;  // of a principal: when it was born, or last ended a wait in which it had parked
  nanos ran = 0;         // since then
  thread_state* thread = nullptr;
  number woken_from = nowhere;  // a track
  number waker = nowhere;
  number awaits = nowhere;
  number stands_for = nowhere;  // the parent in whose place it runs
  number last_body = nowhere;   // until its own awaits meanwhile are known
  number bodies = 0;            // while one runs in its place, its own waiting is no time spent
  cause waiting = unknown_cause;
  cause next_wait = unknown_cause;  // set if it was made ready before it had stopped
  std::uint8_t reason = 0;
  bool has_origin = false;
  bool has_run = false;
  bool only_found = false;  // by the snapshot, which may have seen a later state than its time says
  bool alive = true;
};

}  // namespace plait_trace
