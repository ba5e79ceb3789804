// What a processor does next. It asks after each round of maintenance, and whenever the queue that it was using is
// empty.
#pragma once

#include "config/tuning.hpp"

#include <algorithm>
#include <array>

namespace plait::detail {

enum class pick : std::uint8_t {
  woken,
  ready,
  offers,
  intake,      // from the global queue
  calls,       // make the deferred socket calls
  thread,      // pass the processor to a stopped thread
  background,  // run one background task
  search,      // steal, or sleep
};

/// What waits for the processor, and which classes are owed their turn.
struct pick_state {
  bool woken = false;
  bool ready = false;
  bool offers = false;
  bool intake = false;
  bool calls = false;
  bool threads = false;
  bool background = false;

  bool calls_are_due = false;
  bool ordinary_has_turn = false;
  bool threads_have_turn = false;
  bool background_is_due = false;
  pick last_ordinary = pick::intake;
};

/// The three queues of ordinary tasks take turns. `search` if all are empty.
constexpr pick choose_ordinary(const pick_state& now) noexcept {
  constexpr std::array order{pick::ready, pick::offers, pick::intake, pick::ready, pick::offers, pick::intake};
  const std::array waiting{now.ready, now.offers, now.intake};
  const auto after_last = static_cast<std::size_t>(now.last_ordinary);
  for (std::size_t i = after_last; i < after_last + waiting.size(); ++i) {
    if (waiting[i % waiting.size()]) return order[i];
  }
  return pick::search;
}

constexpr pick choose(const pick_state& now) noexcept {
  const pick ordinary = choose_ordinary(now);
  const bool has_ordinary = ordinary != pick::search;
  // Deferred calls wait until the round ends, or until no task is left that could add to the batch.
  if (now.calls && (now.calls_are_due || !(now.woken || has_ordinary))) return pick::calls;
  if (now.threads && now.threads_have_turn) return pick::thread;
  const bool lower_goes_first = !now.woken || now.ordinary_has_turn;
  if (lower_goes_first && now.background && now.background_is_due) return pick::background;
  if (lower_goes_first && has_ordinary) return ordinary;
  if (now.woken) return pick::woken;
  if (now.threads) return pick::thread;
  return now.background ? pick::background : pick::search;
}

/// How many task switches the next round has, if the last had a limit of `limit` and `took` so long for `switches`.
/// Rounds shrink at once and grow slowly, so maintenance comes on time whatever the length of the tasks.
constexpr int next_round_limit(int limit, std::uint32_t switches, nanos took) noexcept {
  const nanos fitting = switches * tuning::maintenance_period / std::max<nanos>(took, 1);
  return static_cast<int>(std::clamp<nanos>(std::min<nanos>(fitting, 2 * limit), 1, tuning::most_switches_per_round));
}

}  // namespace plait::detail
