// plait-trace, from a file's bytes to its reports.
#include <cmath>
#include <nlohmann/json.hpp>
#include <sstream>

#include "fuzz/targets.hpp"
#include "tools/trace/reports.hpp"

namespace plait::fuzz {
namespace {

using namespace plait_trace;

/// Null if the bytes are refused.
std::unique_ptr<recording> open_trace(std::string_view bytes) {
  made_up_files = [bytes](std::string_view /*path*/) { return bytes; };
  try {
    return std::make_unique<recording>(std::string(made_up_root));
  } catch (const std::runtime_error& error) {
    require(std::string_view(error.what()).starts_with(made_up_root));
    return nullptr;
  }
}

void check_analysis(const analysis& all) {
  require(std::ranges::equal(all.rows, analysis(all.trace, false).rows, {}, &row::spent, &row::spent));
  for (const row& line : all.rows) {
    require(std::ranges::all_of(line.spent, [](double time) { return std::isfinite(time) && time >= 0; }));
    require(0 <= line.median && line.median <= line.p99 && line.p99 <= line.longest);
  }
  std::vector<nanos> ends(all.facts.tracks.size());
  for (const stretch& each : all.facts.stretches) {
    require(0 <= each.begin && each.begin <= each.end && each.end <= all.trace.length());
    if (each.track != nowhere) require(std::exchange(ends.at(each.track), each.end) <= each.begin);
  }
  for (const wake_up& each : all.facts.wake_ups) require(each.sent <= each.time);
  for (const occurrence& each : all.occurrences) require(each.begin <= each.end);
}

/// Names stay text in each report, and none is out of proportion to the file.
void check_reports(const analysis& all, std::size_t file_size) {
  const auto report = [&](auto print) {
    std::ostringstream out;
    print(all, out);
    require(out.view().size() < 50'000 + 1000 * file_size);
    return std::move(out).str();
  };
  const std::string summary = report(print_summary);
  const std::string slowest = report([](const analysis& of, std::ostream& out) { print_slowest(of, "", 20, out); });
  const auto is_control = [](unsigned char letter) { return letter != '\n' && std::iscntrl(letter); };
  require(std::ranges::none_of(summary + slowest, is_control));
  const bool has_regions = std::ranges::count(all.rows, row::region, &row::kind) != 0;
  require(std::cmp_equal(std::ranges::count(summary, '\n'), 4 + all.rows.size() + (has_regions ? 2 : 0)));
  require(nlohmann::json::accept(report(print_json)));
  const std::string page = report(print_html);
  const std::size_t data = page.find('{', page.find("application/json"));
  require(nlohmann::json::accept(page.substr(data, page.find('<', data) - data)));
}

template <class T>
void append_bytes(std::string& to, const T& value) {
  to.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace

void traces(std::string_view input) {
  const std::unique_ptr<recording> trace = open_trace(input);
  if (!trace) return;
  const analysis all(*trace, true);
  check_analysis(all);
  check_reports(all, input.size());
  // A file that is cut short gives no event that the whole one lacks.
  if (const auto start = open_trace(input.substr(0, input.size() - 1))) require(start->events <= trace->events);
}

/// Each four bytes become a well-formed event of a few tasks and threads, which takes the replay far deeper than a
/// damaged file does.
void events(std::string_view input) {
  std::string file;
  append_bytes(file, format::file_header{format::magic, format::version, 1, 0});
  for (std::uint64_t time = 0; input.size() >= 4; input.remove_prefix(4)) {
    const auto bits = [&](std::size_t byte, int first, int count) {
      return static_cast<unsigned>(static_cast<unsigned char>(input[byte]) >> first) % (1U << count);
    };
    const auto kind = static_cast<format::event_kind>(1 + (bits(0, 0, 4) + 16 * bits(2, 6, 1)) % 19);
    const format::event_head head{kind, 2, bits(1, 0, 5), bits(2, 0, 3)};
    const std::array<format::slot, 3> slots{{
        {time += 1000 * std::uint64_t{bits(0, 4, 2)}, head.pack()},
        {bits(3, 4, 2), std::uint64_t{bits(2, 3, 3)} << format::origin::parent_shift | bits(3, 0, 4)},
        {bits(3, 6, 2), 1},
    }};
    const format::events_block source{bits(0, 6, 2), bits(1, 5, 2), bits(1, 7, 1)};
    append_bytes(file, format::block_header{format::block_type::events, sizeof source + sizeof slots});
    append_bytes(file, source);
    append_bytes(file, slots);
  }
  const std::unique_ptr<recording> trace = open_trace(file);
  const analysis all(*trace, true);
  check_analysis(all);
  check_reports(all, file.size());
}

}  // namespace plait::fuzz
