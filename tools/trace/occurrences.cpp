#include "occurrences.hpp"

#include <plait/runtime/wait_reason.hpp>

#include <algorithm>
#include <utility>

namespace plait_trace {
namespace {

bool waits_for_children(const stretch& each) noexcept {
  return each.reason == static_cast<std::uint8_t>(plait::wait_reason::children);
}

void add_times(times& to, const times& more) noexcept { std::ranges::transform(to, more, to.begin(), std::plus()); }

}  // namespace

/// Goes through the marks of one task at a time, parents first.
class analysis::divider {
 public:
  explicit divider(analysis& result)
      : result_(result),
        tasks_(result.facts.tasks),
        all_(result.occurrences),
        marks_(result.facts.marks, tasks_.size(), [this](const mark& each) { return tasks_[each.task].principal; }) {}

  void divide_all() {
    result_.phases_of_.resize(tasks_.size());
    std::vector<bool> seen(tasks_.size());
    std::vector<number> line;
    for (const task_facts& first : tasks_) {
      // `seen` also ends a circle of parents, which a damaged file may have.
      for (number task = first.principal; task != nowhere && !seen[task]; task = parent_of(task)) {
        seen[task] = true;
        line.push_back(task);
      }
      for (; !line.empty(); line.pop_back()) {
        if (tasks_[line.back()].counts) divide(line.back());
      }
    }
  }

 private:
  number parent_of(number task) const noexcept {
    return tasks_[task].parent != nowhere ? tasks_[tasks_[task].parent].principal : nowhere;
  }

  bool is_own(number each) const noexcept { return each != nowhere && all_[each].task == task_; }

  number row_for(std::string_view label, row::kind_type kind) {
    const auto [found, added] = rows_[kind].try_emplace(label, static_cast<number>(result_.rows.size()));
    if (added) result_.rows.push_back({.label = label, .kind = kind});
    return found->second;
  }

  number open(number line, nanos time, number outer, std::uint16_t depth) {
    all_.push_back({.begin = time, .row = line, .task = task_, .outer = outer, .depth = depth});
    all_.back().began_before = tasks_[task_].began_before && time == tasks_[task_].born;
    return static_cast<number>(all_.size() - 1);
  }

  /// Ends it, unless it is an ancestor's, and returns the one that goes on.
  number close(number each, nanos time) noexcept {
    if (!is_own(each)) return nowhere;
    all_[each].end = time;
    return all_[each].outer;
  }

  /// What the task's parent was in as it started the task.
  phase inheritance() const noexcept {
    const task_facts& child = tasks_[task_];
    const number parent = parent_of(task_);
    if (parent == nowhere || result_.phases_of_[parent].second == 0) return {child.born, nowhere, nowhere};
    const auto outside_fork = [&](number each) {
      while (child.fork_depth != 0 && each != nowhere && all_[each].task == parent &&
             all_[each].depth >= child.fork_depth)
        each = all_[each].outer;
      return each;
    };
    const phase& then = result_.phase_at(parent, child.born);
    phase inherited{child.born, outside_fork(then.naming), outside_fork(then.region)};
    // Its last run, and not its end: that is stamped when its parent may have gone on already.
    while (inherited.region != nowhere && all_[inherited.region].end < child.last_run)
      inherited.region = all_[inherited.region].outer;
    return inherited;
  }

  /// The naming for a time without a name, which lasts at least `until`.
  number unnamed(nanos time, nanos until) {
    const site* from = result_.trace.find_site(tasks_[task_].site);
    const bool has_users_site = from != nullptr && !from->is_own;
    if (inherited_ != nowhere) {
      const bool is_named = result_.row_of(inherited_).kind == row::name;
      if ((is_named || !has_users_site) && until <= all_[inherited_].end) {
        all_[inherited_].has_children = true;
        return inherited_;
      }
      if (!is_named && !has_users_site) return open(all_[inherited_].row, time, nowhere, 0);
    }
    const std::string_view unknown = tasks_[task_].began_before ? "(began before the trace)" : "(an unknown line)";
    return open(row_for(from != nullptr ? std::string_view(from->place) : unknown, row::site), time, nowhere, 0);
  }

  /// The naming with which the task begins, and the mark that gave it, if one did.
  std::pair<number, const mark*> first_naming(std::span<const number> marks) {
    const task_facts& task = tasks_[task_];
    for (const number position : marks) {
      const mark& each = result_.facts.marks[position];
      const bool is_known = each.kind == mark::known_name;
      if (!is_known && (each.kind != mark::name || each.depth != 0)) continue;
      if (is_known && !task.began_before) continue;
      if (is_known || each.called_for <= task.born)
        return {open(row_for(each.text, row::name), task.born, nowhere, 0), &each};
      return {unnamed(task.born, each.called_for), nullptr};
    }
    return {unnamed(task.born, task.last_run), nullptr};
  }

  void apply(const mark& each, nanos time, phase& present) {
    switch (each.kind) {
      case mark::name:
        while (present.naming != nowhere && (is_own(present.naming) ? all_[present.naming].depth : 0) >= each.depth)
          present.naming = close(present.naming, time);
        present.naming = open(row_for(each.text, row::name), time, present.naming, each.depth);
        return;
      case mark::end_name:
        if (!is_own(present.naming) || result_.row_of(present.naming).kind != row::name) return;
        present.naming = close(present.naming, time);
        if (present.naming == nowhere) present.naming = unnamed(time, tasks_[task_].last_run);
        return;
      case mark::begin_region:
        present.region = open(row_for(each.text, row::region), time, present.region, each.depth);
        return;
      case mark::end_region:
        if (is_own(present.region)) present.region = close(present.region, time);
        return;
      case mark::known_name:
        return;
    }
  }

  void divide(number task) {
    task_ = task;
    const std::span<const number> marks = marks_[task];
    phase present = inheritance();
    inherited_ = present.naming;
    if (present.region != nowhere) all_[present.region].has_children = true;
    const auto [naming, applied] = first_naming(marks);
    present.naming = naming;

    std::deque<phase>& phases = result_.phases_;
    const auto first = static_cast<number>(phases.size());
    phases.push_back(present);
    for (const number position : marks) {
      const mark& each = result_.facts.marks[position];
      if (&each == applied || each.kind == mark::known_name) continue;
      const bool begins_request = each.kind == mark::name && each.depth == 0 &&
                                  !(is_own(present.naming) && result_.row_of(present.naming).is_request());
      present.begin = std::max(present.begin, begins_request ? each.called_for : each.time);
      apply(each, present.begin, present);
      phases.push_back(present);
    }
    result_.phases_of_[task] = {first, static_cast<number>(phases.size())};

    for (const number innermost : {present.naming, present.region}) {
      for (number each = innermost; is_own(each); each = close(each, std::max(tasks_[task].ended, present.begin)))
        all_[each].unfinished = tasks_[task].unfinished;
    }
  }

  analysis& result_;
  const std::deque<task_facts>& tasks_;
  std::deque<occurrence>& all_;
  const grouping marks_;
  // Several sites may be one line of the source, as in a template.
  std::array<std::unordered_map<std::string_view, number>, 3> rows_;
  number task_ = nowhere;
  number inherited_ = nowhere;  // the naming of its parent
};

analysis::analysis(const recording& source, bool for_timeline) : trace(source), facts(replay(source, for_timeline)) {
  std::erase_if(facts.stretches, [this](const stretch& each) { return !facts.tasks[principal_of(each)].counts; });
  divider(*this).divide_all();
  facts.marks = {};
  add_up();
  rank_rows();
}

const phase& analysis::phase_at(number task, nanos time) const noexcept {
  const auto [first, last] = phases_of_[task];
  const auto is_before = [](nanos then, const phase& each) { return then < each.begin; };
  return *std::prev(std::upper_bound(phases_.begin() + first + 1, phases_.begin() + last, time, is_before));
}

number analysis::naming_before(number task, nanos time) const noexcept {
  if (task == nowhere) return nowhere;
  task = facts.tasks[task].principal;
  return facts.tasks[task].counts ? phase_at(task, time - 1).naming : nowhere;
}

void analysis::add_up() {
  std::unordered_map<number, times> in_regions;
  for (stretch& each : facts.stretches) {
    const phase& then = phase_at(principal_of(each), each.begin);
    each.naming = then.naming;
    if (waits_for_children(each)) {
      const number last_child = naming_before(each.waker, each.end);
      each.counts_in_naming =
          !occurrences[then.naming].has_children || (last_child != nowhere && last_child != then.naming);
      each.counts_in_region = then.region == nowhere || !occurrences[then.region].has_children;
    }
    if (each.counts_in_naming) rows[occurrences[then.naming].row].spent[each.why] += milliseconds(each.length());
    if (each.counts_in_region && then.region != nowhere)
      in_regions[then.region][each.why] += milliseconds(each.length());
  }
  for (auto position = static_cast<number>(occurrences.size()); position-- > 0;) {
    const occurrence& each = occurrences[position];
    if (const auto inside = in_regions.extract(position)) {
      add_times(rows[each.row].spent, inside.mapped());
      if (each.outer != nowhere) add_times(in_regions[each.outer], inside.mapped());
    } else if (rows[each.row].kind == row::name && each.outer != nowhere && row_of(each.outer).kind == row::name) {
      // A named branch is to its task as a named child would be.
      rows[occurrences[each.outer].row].spent[sync_wait] += milliseconds(each.duration());
    }
  }
}

void analysis::rank_rows() {
  std::vector<number> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [this](number each) { return std::pair(-sum_of(rows[each].spent), each); });
  std::vector<row> ranked;
  std::vector<number> position(rows.size());
  for (const number each : order) {
    position[each] = static_cast<number>(ranked.size());
    ranked.push_back(rows[each]);
  }
  rows = std::move(ranked);
  for (occurrence& each : occurrences) each.row = position[each.row];
  by_row = grouping(occurrences, rows.size(), [](const occurrence& each) { return each.row; });

  std::vector<nanos> durations;
  for (number line = 0; line < rows.size(); ++line) {
    durations.clear();
    for (const number each : by_row[line]) durations.push_back(occurrences[each].duration());
    // The shortest that this share of them does not exceed.
    const auto percentile = [&](std::size_t percent) {
      const auto nth = durations.begin() + static_cast<std::ptrdiff_t>((durations.size() * percent - 1) / 100);
      std::ranges::nth_element(durations, nth);
      return *nth;
    };
    rows[line].count = durations.size();
    rows[line].median = percentile(50);
    rows[line].p99 = percentile(99);
    rows[line].longest = percentile(100);
  }
}

}  // namespace plait_trace
