// Where the time of a trace went: by task, by named region, and along each processor.
#pragma once

#include "recording.hpp"

#include <map>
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

using number = std::uint32_t;
constexpr number nowhere = UINT32_MAX;

/// A line of the summary: the tasks of one name or spawn site, or the regions of one name.
struct row {
  std::string label;
  bool named = true;
  std::uint64_t count = 0;
  times spent{};
};

/// A processor, or a thread while it runs a task without one.
struct track {
  bool is_thread;
  std::uint32_t runtime;  // zero for a thread
  std::uint32_t id;
  auto operator<=>(const track&) const = default;
};

struct stretch {
  nanos begin;
  nanos end;
  number task;
  number track;  // nowhere while it waits
  cause why;
};

struct wake_up {
  number from_track;
  number to_track;
  nanos sent;
  nanos ran;
};

struct incident {
  std::string_view what;
  number track;
  nanos time;
};

struct region_span {
  nanos begin;
  nanos end;
  number task;
  std::string_view name;
};

struct ledger {
  std::vector<row> task_rows;  // the longest first
  std::vector<row> region_rows;
  std::uint64_t steals = 0;
  std::uint64_t handoffs = 0;
  std::uint64_t preemptions = 0;

  // Only with the timeline. A task's number is its position in `row_of_task`.
  std::vector<number> row_of_task;
  std::vector<track> tracks;
  std::vector<stretch> stretches;  // those of one task or track are in order, and do not overlap
  std::vector<wake_up> wake_ups;
  std::vector<incident> incidents;
  std::vector<region_span> regions;
};

/// Follows every task through the events. The result refers to `trace`.
ledger replay(const recording& trace, bool with_timeline);

}  // namespace plait_trace
