// The reports that are text.
#include "reports.hpp"
#include "task/format.hpp"
#include "wording.hpp"

#include <algorithm>
#include <cctype>

namespace plait_trace {
namespace {

constexpr std::size_t column_count = 3 + cause_names.size();

std::array<double, column_count> columns_of(const row& line) noexcept {
  std::array<double, column_count> all{milliseconds(line.median), milliseconds(line.p99), milliseconds(line.longest)};
  std::ranges::copy(line.spent, all.begin() + 3);
  return all;
}

void print_table(const std::vector<const row*>& rows, std::string_view label, std::ostream& out) {
  std::array<std::string_view, column_count> titles{"median", "p99", "max"};
  std::ranges::copy(cause_names, titles.begin() + 3);
  std::array<std::size_t, column_count> widths{};
  out << fmt::format("\n{:>8}", "count");
  for (std::size_t column = 0; column < column_count; ++column) {
    double largest = 0;
    for (const row* line : rows) largest = std::max(largest, columns_of(*line)[column]);
    widths[column] = std::max(titles[column].size(), fmt::formatted_size("{:.3f}", largest));
    out << fmt::format("  {:>{}}", titles[column], widths[column]);
  }
  out << "  " << label << '\n';
  for (const row* line : rows) {
    out << fmt::format("{:>8}", line->count);
    for (std::size_t column = 0; const double value : columns_of(*line))
      out << fmt::format("  {:>{}.3f}", value, widths[column++]);
    out << "  " << printable(*line) << '\n';
  }
}

std::string folded(std::string text) {
  for (char& each : text) each = static_cast<char>(std::tolower(static_cast<unsigned char>(each)));
  return text;
}

/// Those with this label, also as the summary prints it; or else those that contain it, in either case.
std::vector<number> rows_called(const analysis& all, const std::string& name) {
  std::vector<number> same;
  std::vector<number> similar;
  const std::string part = folded(name);
  for (number each = 0; each < all.rows.size(); ++each) {
    const row& line = all.rows[each];
    const std::string shown = printable(line);
    if (line.label == name || shown == name || printable(line.label) == name) same.push_back(each);
    if (folded(shown).find(part) != std::string::npos) similar.push_back(each);
  }
  if (same.empty() && similar.empty()) {
    throw std::runtime_error("the trace has no name, region or spawn site with \"" + printable(name) +
                             "\" in it: the command `summary` lists them");
  }
  return same.empty() ? similar : same;
}

}  // namespace

void print_summary(const analysis& all, std::ostream& out) {
  out << headline(all)
      << "\nTimes are in milliseconds. The median, p99 and max are of one occurrence, and the rest are sums.\n";
  std::vector<const row*> tasks;
  std::vector<const row*> regions;
  for (const row& line : all.rows) (line.kind == row::region ? regions : tasks).push_back(&line);
  print_table(tasks, "name or spawn site", out);
  if (!regions.empty()) print_table(regions, "region", out);
}

void print_slowest(const analysis& all, const std::string& name, std::size_t most, std::ostream& out) {
  const std::vector<number> rows = name.empty() ? request_rows(all) : rows_called(all, name);
  const std::vector<number> slowest = slowest_of(all, rows, most);
  std::uint64_t total = 0;
  for (const number line : rows) total += all.rows[line].count;
  out << fmt::format("The slowest {} of {}. Times are in milliseconds.\n", slowest.size(), total);
  const explorer trace(all);
  for (int place = 0; const number each : slowest) {
    out << fmt::format("\n{}. {}\n", ++place, heading_of(all, each));
    for (const std::string& line : lines_of(trace, explain(trace, each))) out << "   " << line << '\n';
  }
}

}  // namespace plait_trace
