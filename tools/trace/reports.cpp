#include "reports.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "task/format.hpp"

namespace plait_trace {
namespace {

using nlohmann::json;

#include "page.inc"

/// A name may have been cut inside a character, or be no UTF-8 at all.
std::string text_of(const json& value) { return value.dump(-1, ' ', false, json::error_handler_t::replace); }

std::string replace_all(std::string_view text, std::string_view part, std::string_view by) {
  std::string changed;
  for (std::size_t at = 0; (at = text.find(part)) != std::string_view::npos; text.remove_prefix(at + part.size()))
    changed.append(text.substr(0, at)).append(by);
  return changed.append(text);
}

/// A name in quotes, or a site, with nothing that a terminal would obey.
std::string printable(const row& line) {
  const std::string text = text_of(line.label);
  // JSON lets DEL and the C1 controls through.
  std::string shown;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool c1 = text[at] == '\xc2' && static_cast<unsigned char>(text[at + 1]) < 0xa0;
    if (c1 || text[at] == '\x7f') {
      shown += fmt::format("\\u{:04x}", static_cast<unsigned char>(text[c1 ? ++at : at]));
    } else {
      shown += text[at];
    }
  }
  return line.named ? shown : shown.substr(1, shown.size() - 2);
}

std::string headline(const recording& trace, const ledger& spent) {
  return fmt::format("process {}, {:.3f} ms; events: {}, dropped: {}, steals: {}, hand-offs: {}, preemptions: {}",
                     trace.process, static_cast<double>(trace.length()) / 1e6, trace.events.size(), trace.dropped,
                     spent.steals, spent.handoffs, spent.preemptions);
}

void print_table(const std::vector<row>& rows, std::string_view counted, std::string_view label, std::ostream& out) {
  std::array<std::size_t, cause_names.size()> widths{};
  out << fmt::format("\n{:>8}", counted);
  for (std::size_t why = 0; why < widths.size(); ++why) {
    widths[why] = cause_names[why].size();
    for (const row& line : rows) widths[why] = std::max(widths[why], fmt::formatted_size("{:.3f}", line.spent[why]));
    out << fmt::format("  {:>{}}", cause_names[why], widths[why]);
  }
  out << "  " << label << '\n';
  for (const row& line : rows) {
    out << fmt::format("{:>8}", line.count);
    for (std::size_t why = 0; why < widths.size(); ++why)
      out << fmt::format("  {:>{}.3f}", line.spent[why], widths[why]);
    out << "  " << printable(line) << '\n';
  }
}

std::string title_of(const track& lane, const ledger& spent) {
  if (lane.is_thread) return fmt::format("thread {}", lane.id);
  const bool several = std::ranges::any_of(
      spent.tracks, [&](const track& other) { return !other.is_thread && other.runtime != lane.runtime; });
  return several ? fmt::format("runtime {} processor {}", lane.runtime, lane.id) : fmt::format("processor {}", lane.id);
}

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

json page_rows(const std::vector<row>& rows) {
  json all = json::array();
  for (const row& line : rows)
    all.push_back({{"label", line.label}, {"named", line.named}, {"count", line.count}, {"spent", line.spent}});
  return all;
}

/// Lists of numbers are flat, which keeps the page small.
template <class... Numbers>
void add_flat(json& list, Numbers... values) {
  (list.push_back(values), ...);
}

json page_data(const recording& trace, const ledger& spent) {
  json data{{"headline", headline(trace, spent)},
            {"warnings", trace.warnings},
            {"length", trace.length()},
            {"causes", cause_names},
            {"taskRows", page_rows(spent.task_rows)},
            {"regionRows", page_rows(spent.region_rows)}};
  json& tracks = data["tracks"] = json::array();
  for (const number lane : shown_tracks(spent)) {
    tracks.push_back(
        {{"id", lane}, {"title", title_of(spent.tracks[lane], spent)}, {"isThread", spent.tracks[lane].is_thread}});
  }
  json& stretches = data["stretches"] = json::array();
  for (const stretch& each : spent.stretches) {
    add_flat(stretches, each.begin, each.end - each.begin, each.task, spent.row_of_task[each.task],
             each.track == nowhere ? -1 : std::int64_t{each.track}, int{each.why});
  }
  json& wake_ups = data["wakeUps"] = json::array();
  for (const wake_up& each : spent.wake_ups) add_flat(wake_ups, each.from_track, each.sent, each.to_track, each.ran);
  json& incidents = data["incidents"] = json::array();
  for (const incident& each : spent.incidents) incidents.push_back({each.track, each.time, each.what});
  json& regions = data["regions"] = json::array();
  for (const region_span& each : spent.regions) regions.push_back({each.task, each.begin, each.end, each.name});
  return data;
}

}  // namespace

void print_summary(const recording& trace, const ledger& spent, std::ostream& out) {
  out << headline(trace, spent) << "\nTimes are in milliseconds, added up over each line.\n";
  print_table(spent.task_rows, "tasks", "name or spawn site", out);
  if (!spent.region_rows.empty()) print_table(spent.region_rows, "regions", "name", out);
}

void print_json(const recording& trace, const ledger& spent, std::ostream& out) {
  out << R"({"displayTimeUnit":"ns","traceEvents":[)";
  array_writer events(out);
  const auto add = [&](std::string_view phase, std::string_view name, number lane, nanos time, json fields) {
    fields["ph"] = phase;
    fields["name"] = name;
    fields["pid"] = trace.process;
    fields["tid"] = std::uint64_t{lane} + 1;
    fields["ts"] = microseconds(time);
    events.add(fields);
  };
  add("M", "process_name", 0, 0, {{"args", {{"name", "plait"}}}});
  for (int place = 0; const number lane : shown_tracks(spent)) {
    add("M", "thread_name", lane, 0, {{"args", {{"name", title_of(spent.tracks[lane], spent)}}}});
    add("M", "thread_sort_index", lane, 0, {{"args", {{"sort_index", place++}}}});
  }
  for (const stretch& each : spent.stretches) {
    if (each.track == nowhere) continue;
    add("X", spent.task_rows[spent.row_of_task[each.task]].label, each.track, each.begin,
        {{"cat", cause_names[each.why]},
         {"dur", microseconds(each.end - each.begin)},
         {"args", {{"task", each.task}}}});
  }
  std::uint64_t id = 0;
  for (const wake_up& each : spent.wake_ups) {
    add("s", "wake-up", each.from_track, each.sent, {{"cat", "wake-up"}, {"id", ++id}});
    add("f", "wake-up", each.to_track, each.ran, {{"cat", "wake-up"}, {"id", id}, {"bp", "e"}});
  }
  for (const incident& each : spent.incidents) add("i", each.what, each.track, each.time, {{"s", "t"}});
  for (const region_span& each : spent.regions) {
    add("b", each.name, 0, each.begin, {{"cat", "region"}, {"id", ++id}, {"args", {{"task", each.task}}}});
    add("e", each.name, 0, each.end, {{"cat", "region"}, {"id", id}});
  }
  out << "\n]}\n";
}

void print_html(const recording& trace, const ledger& spent, std::ostream& out) {
  // With no "<" in the data, no name can end its element or open a comment.
  const std::string data = replace_all(text_of(page_data(trace, spent)), "<", "\\u003c");
  const std::string page = replace_all(replace_all(page_html, "/* style */", page_css), "/* script */", page_js);
  out << replace_all(page, "/* data */", data);
}

}  // namespace plait_trace
