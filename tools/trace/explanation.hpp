// Why one occurrence took as long as it did.
#pragma once

#include "explorer.hpp"

namespace plait_trace {

/// The waits of one kind at one chain of awaits.
struct wait_total {
  /// What they have in common. A body's awaits go on in its parent's, the outer ones.
  struct kind_type {
    cause why = unknown_cause;
    std::uint8_t reason = 0;
    number awaits = nowhere;
    number outer_awaits = nowhere;
    auto operator<=>(const kind_type&) const = default;
  };

  kind_type kind;
  const stretch* longest = nullptr;  // null if there are none, or they are for named branches
  double spent = 0;                  // in milliseconds, as below
  std::uint64_t count = 0;
};

/// The occurrences of one row, which another had to wait for.
struct culprit {
  number occurrence = nowhere;  // the one that it waited for longest at a time
  interval during{};            // that time
  double spent = 0;
};

struct breakdown {
  times spent{};
  wait_total longest_wait;
};

struct explanation : breakdown {
  bool longest_wait_matters = false;  // it was more than a small part of the whole
  // The worst few of each, and none for waits that were a small part of the whole.
  std::vector<culprit> lock_holders;
  std::vector<culprit> processor_holders;
  std::vector<culprit> wakers;  // who ended the longest waits, unless those were for a lock
};

/// What an occurrence did `during` a part of its life.
breakdown break_down(const explorer& trace, number chosen, interval during);

explanation explain(const explorer& trace, number chosen);

}  // namespace plait_trace
