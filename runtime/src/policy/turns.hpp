// How a class of work that others go ahead of still gets its share: once it has been passed over for five time slices,
// it has a *turn* of its own, about as long as it waited. Woken work cuts that short.
#pragma once

#include "config/tuning.hpp"

#include <algorithm>

namespace plait::detail {

struct turn {
  nanos passed_over_since = 0;
  nanos began = 0;
  nanos ends = 0;

  /// For a class that was served just now, or has nothing that waits.
  static constexpr turn none(nanos now) noexcept { return {.passed_over_since = now}; }

  /// For a class that runs because nothing else wants to. Only woken work interrupts that at once.
  static constexpr turn unclaimed(nanos now, nanos time_slice) noexcept {
    const nanos end = now + tuning::slices_before_turn * time_slice;
    return {.passed_over_since = end, .began = now - tuning::slices_in_short_turn * time_slice, .ends = end};
  }

  /// When it ends if woken work waits.
  constexpr nanos ends_for_woken(nanos time_slice) const noexcept {
    return std::min(ends, began + tuning::slices_in_short_turn * time_slice);
  }
  constexpr bool lasts(nanos now, bool woken_waits, nanos time_slice) const noexcept {
    return now < (woken_waits ? ends_for_woken(time_slice) : ends);
  }

  /// A new turn if one is owed, and else this.
  constexpr turn renewed(nanos now, nanos time_slice) const noexcept {
    const nanos longest = tuning::patient_slices * time_slice;
    const nanos waited = now - passed_over_since;
    if (waited < tuning::slices_before_turn * time_slice) return *this;
    const nanos end = now + std::min(waited, longest);
    return {.passed_over_since = end, .began = now, .ends = end};
  }
};

/// A preempted thread's turns grow: 2, 16 and 128 ms by default. The longer its next, the longer it lets others go
/// first. So a job waits for none that has run eight times as long, and equal jobs end in order, which halves their
/// median. Those that outlast all three may never end, and share the rest of the time in short turns.
struct thread_turn {
  nanos length = 0;
  nanos patience = 0;  // how long it lets other stopped threads go first

  static constexpr int last_number = 3;
  static constexpr thread_turn numbered(int number, nanos time_slice) noexcept {
    constexpr int growth = tuning::turn_growth;
    const nanos first = tuning::patient_slices * std::min(time_slice, second);
    if (number == last_number) return {growth * first, growth * growth * growth * first};
    nanos length = first;
    for (int earlier = 0; earlier < number; ++earlier) length *= growth;
    return {length, growth * length};
  }
};

/// When background work is next owed a run, after one that `took` so long: it gets a tenth of the time.
constexpr nanos background_pause(nanos took) noexcept { return std::clamp(9 * took, millisecond, 20 * millisecond); }

}  // namespace plait::detail
