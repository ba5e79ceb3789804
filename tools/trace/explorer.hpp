// Looks things up in an analysis: which occurrences were slowest, what belongs to one, and where a task waited.
#pragma once

#include "occurrences.hpp"

#include <algorithm>

namespace plait_trace {

struct interval {
  nanos begin;
  nanos end;

  nanos length() const noexcept { return end - begin; }
  nanos overlap(const stretch& each) const noexcept { return std::min(end, each.end) - std::max(begin, each.begin); }
};

/// The rows whose occurrences are taken for requests: names and regions that are not in parentheses, or all if there
/// are none.
std::vector<number> request_rows(const analysis& all);

/// The `most` longest occurrences of these rows, the longest first.
std::vector<number> slowest_of(const analysis& all, std::span<const number> rows, std::size_t most);

class explorer {
 public:
  using visitor = std::function<void(const stretch&)>;

  explicit explorer(const analysis& source);

  /// Each visits the stretches that overlap `during`, in order: of a principal, and of a track.
  void visit_task(number task, interval during, const visitor& visit) const;
  void visit_track(number track, interval during, const visitor& visit) const;
  /// Those of an occurrence, a task at a time. For a naming, also those of its tasks' named branches.
  void visit_occurrence(number chosen, interval during, const visitor& visit) const;

  /// About how many stretches of a track lie within `during`.
  std::size_t count_on_track(number track, interval during) const noexcept;

  /// The last wait of a principal for a lock that ended within `during`, or null.
  const stretch* last_lock_wait(number task, interval during) const noexcept;

  /// The user's lines at which a task waits in this stretch, innermost first. There are none in a trace of version
  /// 0.1.0, or after a yield.
  std::vector<std::string_view> awaits_of(const stretch& wait) const;

  const analysis& all;

 private:
  /// The first of these stretches that ends after `time`.
  std::span<const number>::iterator first_after(std::span<const number> positions, nanos time) const noexcept;
  void visit_within(std::span<const number> positions, interval during, const visitor& visit) const;
  /// Whether a region is `outer`, or inside it and of the same task.
  bool is_within(number region, number outer) const noexcept;

  grouping by_task_;
  grouping by_track_;
  grouping children_;
};

}  // namespace plait_trace
