// What a trace says of each task: what it did from one moment to the next, and what it called itself.
#pragma once

#include "recording.hpp"

#include <deque>
#include <numeric>

namespace plait_trace {

enum cause : std::uint8_t {
  execution,
  scheduler_wait,
  network_wait,
  sync_wait,
  timer_wait,
  syscall_execution,
  syscall_blocking,
  preempted,
  unknown_cause,
};

constexpr std::array<std::string_view, unknown_cause> cause_names{
    "execution",  "scheduler wait",    "network wait",     "sync wait",
    "timer wait", "syscall execution", "syscall blocking", "preempted"};

/// Milliseconds, in which no sum can overflow.
using times = std::array<double, unknown_cause>;
inline double sum_of(const times& spent) noexcept { return std::accumulate(spent.begin(), spent.end(), 0.0); }
inline double milliseconds(nanos time) noexcept { return static_cast<double>(time) / 1e6; }

/// A position in one of the lists below.
using number = std::uint32_t;
constexpr number nowhere = UINT32_MAX;

/// A processor, or a thread while it runs a task without one.
struct track {
  bool is_thread;
  std::uint32_t runtime;  // zero for a thread
  std::uint32_t id;
  auto operator<=>(const track&) const = default;
};

/// The body of a scope or a time-out runs in its parent's place, and is the same task to its author: the *principal*.
struct task_facts {
  std::uint64_t site = 0;
  nanos born = 0;
  nanos last_run = 0;
  nanos ended = 0;
  number principal = nowhere;  // itself, unless it is a body
  number parent = nowhere;
  number outer_awaits = nowhere;  // of a body: those of its parent meanwhile
  std::uint16_t fork_depth = 0;   // of a runner of `when_all`, while its parent is in one of the branches
  bool counts = true;             // false if it turned out to be no task of its own
  bool began_before = false;      // the trace
  bool unfinished = false;
};

/// A time in which a task did one thing.
struct stretch {
  nanos begin = 0;
  nanos end = 0;
  number task = nowhere;
  number track = nowhere;   // nowhere while it waits
  number awaits = nowhere;  // where it waits
  number waker = nowhere;   // the task that ended its wait
  cause why = unknown_cause;
  std::uint8_t reason = 0;  // a `plait::wait_reason`, if it is parked

  // Filled in with the occurrences. A wait for children is no time spent where theirs is counted.
  bool counts_in_naming = true;
  bool counts_in_region = true;
  number naming = nowhere;

  nanos length() const noexcept { return end - begin; }
};

/// A task gives itself a name, or enters or leaves a region.
struct mark {
  enum kind_type : std::uint8_t {
    name,
    known_name,  // repeated for a trace that may have begun after it was given
    end_name,
    begin_region,
    end_region
  };
  /// That of a job which runs inside the task.
  static constexpr std::uint16_t job_depth = format::largest_detail + 1;

  nanos time;
  nanos called_for;  // when the task was spawned or woken, if it has hardly run since; else `time`
  std::string_view text;
  number task;
  std::uint16_t depth;  // in branches of `when_all`
  kind_type kind;
};

struct wake_up {
  number from_track;
  number to_track;
  nanos sent;
  nanos time;  // at which it ran
};

struct incident {
  std::string_view what;
  number track;
  nanos time;
};

struct ledger {
  std::deque<task_facts> tasks;
  std::deque<stretch> stretches;         // in order of their ends; those of one track do not overlap
  std::deque<mark> marks;                // in order
  std::vector<std::string_view> awaits;  // each chain once, as `event::awaits` gives it
  std::vector<track> tracks;
  std::uint64_t steals = 0;
  std::uint64_t handoffs = 0;
  std::uint64_t preemptions = 0;

  // Only for a timeline. Both are in order.
  std::deque<wake_up> wake_ups;
  std::deque<incident> incidents;
};

/// Follows every task through the events. The result refers to `trace`.
ledger replay(const recording& trace, bool for_timeline);

}  // namespace plait_trace
