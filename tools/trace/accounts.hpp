// The time charged to each task. A task that runs in its parent's place, as the body of a scope does, shares the
// parent's account.
#pragma once

#include "ledger.hpp"

#include <optional>

namespace plait_trace {

struct account {
  times spent{};
  std::optional<std::string_view> name;
  std::uint64_t site = 0;
  number parent = nowhere;
  number merged_into = nowhere;
  bool counts = true;  // false if it turned out to be no task of its own
};

class accounts {
 public:
  number open();
  /// The account that `task` is charged to.
  account& of(number task) noexcept { return all_[principal(task)]; }
  number principal(number task) noexcept;
  void merge(number closed, number kept) noexcept;

  /// Fills in the rows of tasks, and makes the timeline refer to principals only.
  void close(const recording& trace, ledger& result);

 private:
  /// The branches of `when_all` have no spawn site, and go under their parent's.
  number labelled_ancestor(number task, std::vector<number>& known);

  std::vector<account> all_;
};

/// Sorts them with the longest first, and gives each one's new position.
std::vector<number> rank_rows(std::vector<row>& rows);

void add_times(times& to, const times& more) noexcept;

}  // namespace plait_trace
