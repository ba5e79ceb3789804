// One line of a timeline, of a size that does not depend on the trace's.
#pragma once

#include "explorer.hpp"

namespace plait_trace {

/// One stretch, or several short ones in a row.
struct cell {
  interval span;
  const stretch* chief;  // the longest of the cause that took most of it
  nanos busy;            // the stretches' time
  std::uint64_t count;
};

class lane {
 public:
  /// It will have no more than about `most` cells.
  lane(interval shown, std::size_t most) noexcept : shown_(shown), most_(std::max<std::size_t>(most, 2)) {}

  /// In order of time.
  void add(const stretch& next);
  std::vector<cell> finish();

 private:
  void merge(const stretch& next);
  void close_cell();

  interval shown_;
  std::size_t most_;
  bool is_merging_ = false;  // since there have been too many
  std::vector<cell> cells_;
  // For the last cell, while it takes more stretches.
  bool is_open_ = false;
  std::array<nanos, cause_names.size()> spent_{};
  std::array<const stretch*, cause_names.size()> longest_{};
};

}  // namespace plait_trace
