#include "lane.hpp"

#include <utility>

namespace plait_trace {

void lane::add(const stretch& next) {
  if (!is_merging_ && cells_.size() == most_) {
    is_merging_ = true;
    for (const cell& each : std::exchange(cells_, {})) merge(*each.chief);
  }
  merge(next);
}

/// Any two merged cells in a row reach over more than `width`.
void lane::merge(const stretch& next) {
  const nanos width = 2 * (shown_.length() / static_cast<nanos>(most_) + 1);
  const interval span{std::max(next.begin, cells_.empty() ? shown_.begin : cells_.back().span.end),
                      std::min(next.end, shown_.end)};
  if (span.length() <= 0) return;
  if (!is_merging_ || !is_open_ || span.end - cells_.back().span.begin > width) {
    close_cell();
    cells_.push_back({span, &next, 0, 0});
    is_open_ = is_merging_;
  }
  cell& last = cells_.back();
  last.span.end = span.end;
  last.busy += span.length();
  ++last.count;
  if (!is_open_) return;
  spent_[next.why] += span.length();
  if (longest_[next.why] == nullptr || longest_[next.why]->length() < next.length()) longest_[next.why] = &next;
}

void lane::close_cell() {
  if (!std::exchange(is_open_, false)) return;
  cells_.back().chief = longest_[static_cast<std::size_t>(std::ranges::max_element(spent_) - spent_.begin())];
  spent_ = {};
  longest_ = {};
}

std::vector<cell> lane::finish() {
  close_cell();
  return std::move(cells_);
}

}  // namespace plait_trace
