#pragma once

#include "ledger.hpp"

#include <span>

namespace plait_trace {

/// The positions of a list's elements, grouped by a key. Within a group they keep their order.
class grouping {
 public:
  grouping() = default;
  /// `key_of` gives an element's key, which is below `keys`, or `nowhere` to leave it out.
  template <class List, class Key>
  grouping(const List& list, std::size_t keys, Key key_of) : starts_(keys + 2) {
    for (const auto& each : list) {
      if (const number key = key_of(each); key != nowhere) ++starts_[key + 2];
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    positions_.resize(starts_.back());
    number position = 0;
    for (const auto& each : list) {
      if (const number key = key_of(each); key != nowhere) positions_[starts_[key + 1]++] = position;
      ++position;
    }
  }

  std::span<const number> operator[](number key) const noexcept {
    return std::span(positions_).subspan(starts_[key], starts_[key + 1] - starts_[key]);
  }

 private:
  std::vector<number> starts_;
  std::vector<number> positions_;
};

}  // namespace plait_trace
