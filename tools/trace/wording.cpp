#include "wording.hpp"

#include <plait/runtime/stats.hpp>

#include "json_text.hpp"
#include "task/format.hpp"

#include <algorithm>

namespace plait_trace {
namespace {

/// The causes that show at three decimals, the largest first.
std::string list_causes(const times& spent) {
  std::array<std::size_t, cause_names.size()> order{};
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t why) { return std::pair(-spent[why], why); });
  std::string text;
  for (const std::size_t why : order) {
    if (text.empty() || spent[why] >= 0.0005)
      text += fmt::format("{}{} {:.3f}", text.empty() ? "" : ", ", cause_names[why], spent[why]);
  }
  return text;
}

/// What the culprit mostly did meanwhile.
std::string chief_activity(const explorer& trace, const culprit& other) {
  const breakdown did = break_down(trace, other.occurrence, other.during);
  const auto chief = static_cast<std::size_t>(std::ranges::max_element(did.spent) - did.spent.begin());
  if (did.spent[chief] == 0) return {};
  const wait_total& wait = did.longest_wait;
  if (wait.kind.why != chief) return fmt::format(", mostly in {}", cause_names[chief]);
  const auto awaits = wait.longest != nullptr ? trace.awaits_of(*wait.longest) : std::vector<std::string_view>();
  return ", mostly in " + describe(wait.kind) + (awaits.empty() ? "" : " at " + printable(awaits.front()));
}

}  // namespace

std::string printable(std::string_view text) {
  const std::string quoted = text_of(text);
  // JSON lets DEL and the C1 controls through.
  std::string shown;
  for (std::size_t at = 1; at + 1 < quoted.size(); ++at) {
    const bool c1 = quoted[at] == '\xc2' && static_cast<unsigned char>(quoted[at + 1]) < 0xa0;
    if (c1) ++at;
    if (c1 || quoted[at] == '\x7f') {
      shown += fmt::format("\\u{:04x}", static_cast<unsigned char>(quoted[at]));
    } else {
      shown += quoted[at];
    }
  }
  return shown;
}

std::string printable(const row& line) {
  return line.kind == row::site ? printable(line.label) : '"' + printable(line.label) + '"';
}

std::string headline(const analysis& all) {
  return fmt::format("process {}, {:.3f} ms; events: {}, dropped: {}, steals: {}, hand-offs: {}, preemptions: {}",
                     all.trace.process, milliseconds(all.trace.length()), all.trace.events, all.trace.dropped,
                     all.facts.steals, all.facts.handoffs, all.facts.preemptions);
}

std::string title_of(number track, const ledger& spent) {
  const auto& lane = spent.tracks[track];
  if (lane.is_thread) return fmt::format("thread {}", lane.id);
  const bool several = std::ranges::any_of(
      spent.tracks, [&](const auto& other) { return !other.is_thread && other.runtime != lane.runtime; });
  return several ? fmt::format("runtime {} processor {}", lane.runtime, lane.id) : fmt::format("processor {}", lane.id);
}

std::string describe(wait_total::kind_type kind) {
  if (kind.why != sync_wait) return std::string(cause_names[kind.why]);
  return fmt::format("{} ({})", cause_names[kind.why], plait::to_string(static_cast<plait::wait_reason>(kind.reason)));
}

std::string heading_of(const analysis& all, number chosen) {
  const occurrence& one = all.occurrences[chosen];
  const row& line = all.rows[one.row];
  std::string text = fmt::format("{}{} took {}{:.3f} ms, from {:.3f}", line.kind == row::region ? "region " : "",
                                 printable(line), one.began_before || one.unfinished ? "over " : "",
                                 milliseconds(one.duration()), milliseconds(one.begin));
  if (one.began_before) text += ", having begun before the trace";
  if (one.unfinished) text += ", and had not ended";
  if (line.count > 1) text += fmt::format("; the median of {} is {:.3f}", line.count, milliseconds(line.median));
  return text;
}

std::vector<std::string> lines_of(const explorer& trace, const explanation& why) {
  std::vector<std::string> lines{"time: " + list_causes(why.spent)};
  if (const wait_total& wait = why.longest_wait; wait.count != 0) {
    lines.push_back(fmt::format("longest wait: {} {:.3f}{}", describe(wait.kind), wait.spent,
                                wait.count > 1 ? fmt::format(", in {} waits", wait.count) : ""));
    if (wait.longest != nullptr) {
      for (const std::string_view each : trace.awaits_of(*wait.longest)) lines.push_back("  at " + printable(each));
    }
  }
  const auto add = [&](std::string_view role, const std::vector<culprit>& others, bool with_activity) {
    for (const culprit& each : others) {
      lines.push_back(fmt::format("{} {} for {:.3f}{}", role, printable(trace.all.row_of(each.occurrence)), each.spent,
                                  with_activity ? chief_activity(trace, each) : ""));
    }
  };
  add("waited on", why.wakers, true);
  add("lock held by", why.lock_holders, true);
  add("processor held by", why.processor_holders, false);
  return lines;
}

}  // namespace plait_trace
