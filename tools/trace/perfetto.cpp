// The JSON for Perfetto, in Chrome's trace-event format.
#include "json_text.hpp"
#include "reports.hpp"
#include "wording.hpp"

#include <algorithm>
#include <utility>

namespace plait_trace {
namespace {

using nlohmann::json;

double microseconds(nanos time) noexcept { return static_cast<double>(time) / 1e3; }

/// Writes the elements of a JSON array one at a time, since a document of them all would take many times the memory.
class array_writer {
 public:
  explicit array_writer(std::ostream& out) : out_(out) {}
  void add(const json& element) { out_ << (std::exchange(first_, false) ? "\n" : ",\n") << text_of(element); }

 private:
  std::ostream& out_;
  bool first_ = true;
};

/// The tracks that have something to show: processors in order, and then threads.
std::vector<number> shown_tracks(const ledger& spent) {
  std::vector<bool> used(spent.tracks.size());
  for (const stretch& each : spent.stretches) {
    if (each.track != nowhere) used[each.track] = true;
  }
  std::vector<number> shown;
  for (number lane = 0; lane < used.size(); ++lane) {
    if (used[lane] || !spent.tracks[lane].is_thread) shown.push_back(lane);
  }
  std::ranges::sort(shown, {}, [&](number lane) { return spent.tracks[lane]; });
  return shown;
}

}  // namespace

void print_json(const analysis& all, std::ostream& out) {
  const ledger& spent = all.facts;
  out << R"({"displayTimeUnit":"ns","traceEvents":[)";
  array_writer events(out);
  const auto add = [&](std::string_view phase, std::string_view name, number lane, nanos time, json fields) {
    fields["ph"] = phase;
    fields["name"] = name;
    fields["pid"] = all.trace.process;
    fields["tid"] = std::uint64_t{lane} + 1;
    fields["ts"] = microseconds(time);
    events.add(fields);
  };
  add("M", "process_name", 0, 0, {{"args", {{"name", "plait"}}}});
  for (int place = 0; const number lane : shown_tracks(spent)) {
    add("M", "thread_name", lane, 0, {{"args", {{"name", title_of(lane, spent)}}}});
    add("M", "thread_sort_index", lane, 0, {{"args", {{"sort_index", place++}}}});
  }
  for (const stretch& each : spent.stretches) {
    if (each.track == nowhere) continue;
    add("X", all.row_of(each.naming).label, each.track, each.begin,
        {{"cat", cause_names[each.why]},
         {"dur", microseconds(each.length())},
         {"args", {{"task", all.principal_of(each)}}}});
  }
  std::uint64_t id = 0;
  for (const wake_up& each : spent.wake_ups) {
    add("s", "wake-up", each.from_track, each.sent, {{"cat", "wake-up"}, {"id", ++id}});
    add("f", "wake-up", each.to_track, each.time, {{"cat", "wake-up"}, {"id", id}, {"bp", "e"}});
  }
  for (const incident& each : spent.incidents) add("i", each.what, each.track, each.time, {{"s", "t"}});
  for (const occurrence& each : all.occurrences) {
    const row& line = all.rows[each.row];
    if (line.kind != row::region) continue;
    add("b", line.label, 0, each.begin, {{"cat", "region"}, {"id", ++id}, {"args", {{"task", each.task}}}});
    add("e", line.label, 0, each.end, {{"cat", "region"}, {"id", id}});
  }
  out << "\n]}\n";
}

}  // namespace plait_trace
