#include "explanation.hpp"

#include <plait/runtime/wait_reason.hpp>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace plait_trace {
namespace {

constexpr std::size_t most_culprits = 3;
/// Nobody is named for waits that took less of an occurrence than this.
constexpr double least_share = 0.05;

bool is_lock_wait(const stretch& each) noexcept {
  return each.reason == static_cast<std::uint8_t>(plait::wait_reason::lock);
}

/// A stretch as the occurrence sees it. While a branch has a name of its own, the naming around it waits for that.
struct seen_stretch {
  const stretch& source;
  cause why;
  bool is_branch;

  wait_total::kind_type kind(const analysis& all) const noexcept {
    if (is_branch) return {.why = why, .reason = static_cast<std::uint8_t>(plait::wait_reason::children)};
    return {why, why == sync_wait ? source.reason : std::uint8_t{0}, source.awaits,
            all.facts.tasks[source.task].outer_awaits};
  }
};

template <class Visit>
void visit_counted(const explorer& trace, number chosen, interval during, Visit visit) {
  const bool is_region = trace.all.row_of(chosen).kind == row::region;
  trace.visit_occurrence(chosen, during, [&](const stretch& each) {
    const bool is_branch = !is_region && each.naming != chosen;
    if (is_branch || (is_region ? each.counts_in_region : each.counts_in_naming))
      visit(seen_stretch{each, is_branch ? sync_wait : each.why, is_branch});
  });
}

class culprit_list {
 public:
  explicit culprit_list(const analysis& all) noexcept : all_(all) {}

  void blame(number naming, interval during) {
    if (naming == nowhere) return;
    during.begin = std::max(during.begin, all_.occurrences[naming].begin);
    if (during.length() <= 0) return;
    culprit& line = by_row_[all_.occurrences[naming].row];
    line.spent += milliseconds(during.length());
    if (during.length() <= line.during.length()) return;
    line.occurrence = naming;
    line.during = during;
  }

  std::vector<culprit> worst() const {
    std::vector<culprit> found;
    found.reserve(by_row_.size());
    for (const auto& [line, each] : by_row_) found.push_back(each);
    std::ranges::sort(found, {}, [](const culprit& each) { return std::pair(-each.spent, each.occurrence); });
    found.resize(std::min(found.size(), most_culprits));
    while (!found.empty() && found.back().spent < found.front().spent / 100) found.pop_back();
    return found;
  }

 private:
  const analysis& all_;
  std::map<number, culprit> by_row_;
};

/// The trace does not name locks, but whoever ends a wait for one has held it. If that task had been waiting in the
/// same queue, it has held the lock only since its own wait ended, and its waker before that.
std::vector<culprit> find_lock_holders(const explorer& trace, const std::vector<const stretch*>& waits) {
  const analysis& all = trace.all;
  culprit_list holders(all);
  std::size_t steps_left = all.facts.stretches.size();  // many waiters in one long queue would take quadratic time
  for (const stretch* wait : waits) {
    for (const stretch* woken = wait; woken != nullptr && woken->waker != nowhere;) {
      const number holder = all.facts.tasks[woken->waker].principal;
      const stretch* earlier = steps_left != 0 ? trace.last_lock_wait(holder, {wait->begin, woken->end}) : nullptr;
      const bool was_ahead = earlier != nullptr && (earlier->begin <= wait->begin ||
                                                    (earlier->awaits != nowhere && earlier->awaits == wait->awaits));
      holders.blame(all.naming_before(holder, woken->end), {was_ahead ? earlier->end : wait->begin, woken->end});
      woken = was_ahead ? earlier : nullptr;
      steps_left -= was_ahead ? 1 : 0;
    }
  }
  return holders.worst();
}

std::vector<culprit> find_processor_holders(const explorer& trace, std::vector<interval> waits,
                                            const std::set<std::uint32_t>& runtimes) {
  const analysis& all = trace.all;
  std::ranges::sort(waits, {}, &interval::begin);
  std::vector<interval> joined;
  for (const interval each : waits) {
    if (joined.empty() || joined.back().end < each.begin) joined.push_back(each);
    joined.back().end = std::max(joined.back().end, each.end);
  }
  culprit_list holders(all);
  for (number lane = 0; lane < all.facts.tracks.size(); ++lane) {
    const track& place = all.facts.tracks[lane];
    if (place.is_thread || (!runtimes.empty() && !runtimes.contains(place.runtime))) continue;
    for (const interval wait : joined) {
      trace.visit_track(lane, wait, [&](const stretch& each) {
        holders.blame(each.naming, {std::max(wait.begin, each.begin), std::min(wait.end, each.end)});
      });
    }
  }
  return holders.worst();
}

}  // namespace

breakdown break_down(const explorer& trace, number chosen, interval during) {
  breakdown result;
  std::map<wait_total::kind_type, wait_total> waits;
  number last_branch = nowhere;
  visit_counted(trace, chosen, during, [&](const seen_stretch& each) {
    const double spent = milliseconds(during.overlap(each.source));
    result.spent[each.why] += spent;
    if (each.why == execution || each.why == syscall_execution) return;
    wait_total& total = waits[each.kind(trace.all)];
    total.kind = each.kind(trace.all);
    total.spent += spent;
    if (!each.is_branch || std::exchange(last_branch, each.source.naming) != each.source.naming) ++total.count;
    if (!each.is_branch && (total.longest == nullptr || each.source.length() > total.longest->length()))
      total.longest = &each.source;
  });
  for (const auto& [kind, total] : waits) {
    if (total.spent > result.longest_wait.spent) result.longest_wait = total;
  }
  return result;
}

explanation explain(const explorer& trace, number chosen) {
  const analysis& all = trace.all;
  const interval life{all.occurrences[chosen].begin, all.occurrences[chosen].end};
  explanation result;
  static_cast<breakdown&>(result) = break_down(trace, chosen, life);
  const double least = least_share * milliseconds(life.length());

  std::vector<const stretch*> for_locks;
  std::vector<interval> for_processors;
  std::set<std::uint32_t> runtimes;
  culprit_list wakers(all);
  double in_lock_waits = 0;
  visit_counted(trace, chosen, life, [&](const seen_stretch& seen) {
    const stretch& each = seen.source;
    if (each.track != nowhere && !all.facts.tracks[each.track].is_thread)
      runtimes.insert(all.facts.tracks[each.track].runtime);
    if (seen.why == scheduler_wait || seen.why == preempted) for_processors.push_back({each.begin, each.end});
    if (seen.why != sync_wait) return;
    if (!seen.is_branch && is_lock_wait(each)) {
      for_locks.push_back(&each);
      in_lock_waits += milliseconds(each.length());
    } else if (seen.kind(all) == result.longest_wait.kind) {
      wakers.blame(seen.is_branch ? each.naming : all.naming_before(each.waker, each.end), {each.begin, each.end});
    }
  });
  if (in_lock_waits >= least) result.lock_holders = find_lock_holders(trace, for_locks);
  if (result.spent[scheduler_wait] + result.spent[preempted] >= least)
    result.processor_holders = find_processor_holders(trace, std::move(for_processors), runtimes);
  result.longest_wait_matters = result.longest_wait.count != 0 && result.longest_wait.spent >= least;
  if (result.longest_wait_matters) result.wakers = wakers.worst();
  return result;
}

}  // namespace plait_trace
