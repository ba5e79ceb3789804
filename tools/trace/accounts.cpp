#include "accounts.hpp"

#include <algorithm>
#include <utility>

namespace plait_trace {

void add_times(times& to, const times& more) noexcept { std::ranges::transform(to, more, to.begin(), std::plus()); }

std::vector<number> rank_rows(std::vector<row>& rows) {
  std::vector<number> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](number each) { return std::pair(-sum_of(rows[each].spent), each); });
  std::vector<row> ranked;
  std::vector<number> position(rows.size());
  for (const number each : order) {
    position[each] = static_cast<number>(ranked.size());
    ranked.push_back(std::move(rows[each]));
  }
  rows = std::move(ranked);
  return position;
}

number accounts::open() {
  all_.emplace_back();
  return static_cast<number>(all_.size() - 1);
}

number accounts::principal(number task) noexcept {
  number top = task;
  while (all_[top].merged_into != nowhere) top = all_[top].merged_into;
  while (task != top) task = std::exchange(all_[task].merged_into, top);
  return top;
}

void accounts::merge(number closed, number kept) noexcept {
  account& from = of(closed);
  if (&from == &of(kept)) return;
  add_times(of(kept).spent, from.spent);
  from.merged_into = principal(kept);
}

number accounts::labelled_ancestor(number task, std::vector<number>& known) {
  std::vector<number> path;
  // Marking the path first also ends a circle of parents, which a damaged file may have.
  for (; known[task] == nowhere; task = principal(all_[task].parent)) {
    known[task] = task;
    if (all_[task].name || all_[task].site != 0 || all_[task].parent == nowhere) break;
    path.push_back(task);
  }
  for (const number each : path) known[each] = known[task];
  return known[task];
}

void accounts::close(const recording& trace, ledger& result) {
  // Several sites may be one line of the source, as in a template.
  std::array<std::unordered_map<std::string_view, number>, 2> rows_by_label;
  std::vector<number> known(all_.size(), nowhere);
  result.row_of_task.assign(all_.size(), nowhere);
  for (number task = 0; task < all_.size(); ++task) {
    if (all_[task].merged_into != nowhere || !all_[task].counts) continue;
    const number labelled = labelled_ancestor(task, known);
    const account& source = all_[labelled];
    std::string_view label = "(began before the trace)";
    if (source.name) {
      label = *source.name;
    } else if (const auto site = trace.sites.find(source.site); site != trace.sites.end()) {
      label = site->second;
    }
    const bool named = source.name.has_value();
    const auto [found, added] =
        rows_by_label[named ? 1 : 0].try_emplace(label, static_cast<number>(result.task_rows.size()));
    if (added) result.task_rows.push_back({.label = std::string(label), .named = named});
    row& line = result.task_rows[found->second];
    line.count += labelled == task ? 1 : 0;
    add_times(line.spent, all_[task].spent);
    result.row_of_task[task] = found->second;
  }

  const std::vector<number> position = rank_rows(result.task_rows);
  for (number& each : result.row_of_task) each = each == nowhere ? nowhere : position[each];
  const auto is_void = [&](const auto& each) { return result.row_of_task[each.task] == nowhere; };
  for (stretch& each : result.stretches) each.task = principal(each.task);
  for (region_span& each : result.regions) each.task = principal(each.task);
  std::erase_if(result.stretches, is_void);
  std::erase_if(result.regions, is_void);
}

}  // namespace plait_trace
