#include "explorer.hpp"

#include <plait/runtime/wait_reason.hpp>

#include <algorithm>
#include <cstring>

namespace plait_trace {

std::vector<number> request_rows(const analysis& all) {
  std::vector<number> rows(all.rows.size());
  std::iota(rows.begin(), rows.end(), 0);
  const auto is_other = [&](number each) { return !all.rows[each].is_request(); };
  if (!std::ranges::all_of(rows, is_other)) std::erase_if(rows, is_other);
  return rows;
}

std::vector<number> slowest_of(const analysis& all, std::span<const number> rows, std::size_t most) {
  std::vector<number> found;
  for (const number line : rows) found.insert(found.end(), all.by_row[line].begin(), all.by_row[line].end());
  const auto kept = found.begin() + static_cast<std::ptrdiff_t>(std::min(most, found.size()));
  std::ranges::partial_sort(found, kept, {},
                            [&](number each) { return std::pair(-all.occurrences[each].duration(), each); });
  return {found.begin(), kept};
}

explorer::explorer(const analysis& source)
    : all(source),
      by_task_(all.facts.stretches, all.facts.tasks.size(),
               [this](const stretch& each) { return all.principal_of(each); }),
      by_track_(all.facts.stretches, all.facts.tracks.size(), [](const stretch& each) { return each.track; }),
      children_(all.facts.tasks, all.facts.tasks.size(), [this](const task_facts& each) {
        const bool is_child = each.counts && each.parent != nowhere && &all.facts.tasks[each.principal] == &each;
        return is_child ? all.facts.tasks[each.parent].principal : nowhere;
      }) {}

std::span<const number>::iterator explorer::first_after(std::span<const number> positions, nanos time) const noexcept {
  return std::ranges::upper_bound(positions, time, {}, [this](number each) { return all.facts.stretches[each].end; });
}

std::size_t explorer::count_on_track(number track, interval during) const noexcept {
  const std::span<const number> positions = by_track_[track];
  return static_cast<std::size_t>(first_after(positions, during.end) - first_after(positions, during.begin));
}

void explorer::visit_within(std::span<const number> positions, interval during, const visitor& visit) const {
  const std::deque<stretch>& stretches = all.facts.stretches;
  auto next = first_after(positions, during.begin);
  for (; next != positions.end() && stretches[*next].begin < during.end; ++next) visit(stretches[*next]);
}

void explorer::visit_task(number task, interval during, const visitor& visit) const {
  visit_within(by_task_[task], during, visit);
}

void explorer::visit_track(number track, interval during, const visitor& visit) const {
  visit_within(by_track_[track], during, visit);
}

bool explorer::is_within(number region, number outer) const noexcept {
  if (region == nowhere || region < outer) return false;
  const occurrence& inner = all.occurrences[region];
  return inner.task == all.occurrences[outer].task && inner.end <= all.occurrences[outer].end;
}

void explorer::visit_occurrence(number chosen, interval during, const visitor& visit) const {
  const number owner = all.occurrences[chosen].task;
  const bool is_region = all.row_of(chosen).kind == row::region;
  // Whether a child has begun inside it.
  const auto includes = [&](number parent, number child) {
    const phase& first = all.phase_at(child, -1);
    if (!is_region) return first.naming == chosen;
    return parent == owner ? is_within(first.region, chosen) : first.region != nowhere && first.region >= chosen;
  };
  const auto belongs = [&](const stretch& each) {
    return is_region || each.naming == chosen || all.occurrences[each.naming].outer == chosen;
  };
  for (std::vector<number> left{owner}; !left.empty();) {
    const number task = left.back();
    left.pop_back();
    visit_task(task, during, [&](const stretch& each) {
      if (belongs(each)) visit(each);
    });
    for (const number child : children_[task]) {
      // A damaged file may have a circle of parents, which can only lead back to the first.
      if (child != owner && all.facts.tasks[child].born < during.end && includes(task, child)) left.push_back(child);
    }
  }
}

const stretch* explorer::last_lock_wait(number task, interval during) const noexcept {
  const std::deque<stretch>& stretches = all.facts.stretches;
  const std::span<const number> own = by_task_[task];
  for (auto after = first_after(own, during.end - 1); after != own.begin(); --after) {
    const stretch& each = stretches[*std::prev(after)];
    if (each.end <= during.begin) break;
    if (each.reason == static_cast<std::uint8_t>(plait::wait_reason::lock)) return &each;
  }
  return nullptr;
}

std::vector<std::string_view> explorer::awaits_of(const stretch& wait) const {
  constexpr std::size_t most_lines = 8;
  constexpr int most_bodies = 32;
  std::vector<std::string_view> lines;
  const auto add = [&](number chain) {
    std::string_view rest = chain != nowhere ? all.facts.awaits[chain] : std::string_view();
    for (std::uint64_t id = 0; rest.size() >= sizeof id && lines.size() < most_lines; rest.remove_prefix(sizeof id)) {
      std::memcpy(&id, rest.data(), sizeof id);
      const site* found = all.trace.find_site(id);
      if (found != nullptr && !found->is_own && (lines.empty() || lines.back() != found->place))
        lines.emplace_back(found->place);
    }
  };
  if (wait.awaits == nowhere) return lines;
  add(wait.awaits);
  const task_facts* task = &all.facts.tasks[wait.task];
  for (int bodies = 0; bodies < most_bodies && task->parent != nowhere && task->outer_awaits != nowhere; ++bodies) {
    add(task->outer_awaits);
    task = &all.facts.tasks[task->parent];
  }
  // A task that is only an operation, as a branch of `when_all` may be, has no await of the user's.
  const site* from = all.trace.find_site(all.facts.tasks[all.principal_of(wait)].site);
  if (lines.empty() && from != nullptr) lines.emplace_back(from->place);
  return lines;
}

}  // namespace plait_trace
