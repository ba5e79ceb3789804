// Divides the tasks' lives into occurrences, and adds those up by name.
//
// A *naming* lasts from a call of `set_name` to the next, or to the task's end. It includes the children that begin and
// end within it, until they name themselves. What is left of a task counts as a naming too, under its spawn site. So
// every stretch is in one naming. It may also be in *regions*, which nest, and include named children too.
//
// A request waits for a processor before any code can name it. So if a task that has no request names itself as soon as
// it runs, the naming begins where it was spawned or woken.
#pragma once

#include "grouping.hpp"

namespace plait_trace {

/// A line of the summary.
struct row {
  enum kind_type : std::uint8_t { site, name, region };

  std::string_view label;
  kind_type kind = site;
  times spent{};
  std::uint64_t count = 0;
  nanos median = 0;  // of the occurrences' durations
  nanos p99 = 0;
  nanos longest = 0;

  /// False for a spawn site, and for a name in parentheses, which tells what a task does between requests.
  bool is_request() const noexcept { return kind != site && !(label.starts_with('(') && label.ends_with(')')); }
};

struct occurrence {
  nanos begin = 0;
  nanos end = 0;
  number row = nowhere;
  number task = nowhere;   // a principal
  number outer = nowhere;  // the region around a region; the naming that a branch's or a job's name interrupts
  std::uint16_t depth = 0;
  bool began_before = false;  // the trace
  bool unfinished = false;
  bool has_children = false;

  nanos duration() const noexcept { return end - begin; }
};

/// From `begin` on, a task is in these occurrences. The region is the innermost, or nowhere.
struct phase {
  nanos begin;
  number naming;
  number region;
};

/// Everything that the reports need. It refers to the recording.
class analysis {
 public:
  analysis(const recording& source, bool for_timeline);

  number principal_of(const stretch& each) const noexcept { return facts.tasks[each.task].principal; }
  /// For a principal that counts. Before its first phase, that one.
  const phase& phase_at(number task, nanos time) const noexcept;
  /// The naming that `task`, which need be no principal, was in just before `time`; nowhere if it is no task.
  number naming_before(number task, nanos time) const noexcept;
  const row& row_of(number occurrence) const noexcept { return rows[occurrences[occurrence].row]; }

  const recording& trace;
  ledger facts;
  std::deque<occurrence> occurrences;  // a task's are adjacent, and come after its parent's
  std::vector<row> rows;               // those with the most time first
  grouping by_row;                     // of the occurrences

 private:
  class divider;

  void add_up();
  void rank_rows();

  std::deque<phase> phases_;
  std::vector<std::pair<number, number>> phases_of_;  // where each task's begin and end
};

}  // namespace plait_trace
