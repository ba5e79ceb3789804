// The data of the page, which page.js describes. The page has the tables, and a *view* of the whole trace and of each
// of the slowest occurrences. Everything in it is counted against a limit, so its size does not depend on the trace's.
#include "json_text.hpp"
#include "lane.hpp"
#include "reports.hpp"
#include "wording.hpp"

#include <map>

namespace plait_trace {
namespace {

using nlohmann::json;

#include "page.inc"

constexpr std::size_t largest_data = 4'500'000;
/// A view goes through all that the processors did meanwhile. Beyond the slowest, views end at this many stretches.
constexpr std::size_t most_work = 60'000'000;

/// Long names take more room than these allow for, and then they are all halved.
struct page_limits {
  std::size_t divisor = 1;

  std::size_t rows() const noexcept { return 300 / divisor; }  // in each table
  std::size_t slowest() const noexcept { return 10 / divisor; }
  std::size_t slowest_in_row() const noexcept { return 5 / divisor; }
  std::size_t views() const noexcept { return 100 / divisor; }
  std::size_t processors() const noexcept { return 64 / divisor; }
  std::size_t tasks() const noexcept { return 24 / divisor; }
  std::size_t cells_in_overview() const noexcept { return 30'000 / divisor; }
  std::size_t cells_in_other_views() const noexcept { return 60'000 / divisor; }
};

std::string replace_all(std::string_view text, std::string_view part, std::string_view by) {
  std::string changed;
  for (std::size_t at = 0; (at = text.find(part)) != std::string_view::npos; text.remove_prefix(at + part.size()))
    changed.append(text.substr(0, at)).append(by);
  return changed.append(text);
}

/// Lists of numbers are flat, which keeps the page small.
template <class... Numbers>
void add_flat(json& list, Numbers... values) {
  (list.push_back(values), ...);
}

/// The `most` keys with the largest values, in the keys' order.
std::vector<number> largest(std::vector<std::pair<double, number>> scored, std::size_t most) {
  const auto kept = scored.begin() + static_cast<std::ptrdiff_t>(std::min(most, scored.size()));
  std::ranges::nth_element(scored, kept, {}, [](const auto& each) { return std::pair(-each.first, each.second); });
  std::vector<number> keys;
  for (auto each = scored.begin(); each != kept; ++each) keys.push_back(each->second);
  std::ranges::sort(keys);
  return keys;
}

/// The elements of a list in order of `time` that lie within `shown`; none if there are more than `most`.
template <class List>
auto few_within(const List& list, interval shown, std::size_t most) {
  using element = typename List::value_type;
  const auto first = std::ranges::lower_bound(list, shown.begin, {}, &element::time);
  const auto last = std::ranges::upper_bound(list, shown.end, {}, &element::time);
  return std::vector<element>(first, std::cmp_less_equal(last - first, most) ? last : first);
}

class page_writer {
 public:
  page_writer(const explorer& trace, page_limits limits)
      : trace_(trace),
        all_(trace.all),
        limits_(limits),
        regions_(all_.occurrences, all_.facts.tasks.size(), [this](const occurrence& each) {
          return all_.rows[each.row].kind == row::region ? each.task : nowhere;
        }) {
    const std::vector<track>& tracks = all_.facts.tracks;
    for (number each = 0; each < tracks.size(); ++each) {
      if (!tracks[each].is_thread) processors_.push_back(each);
    }
    std::ranges::sort(processors_, {}, [&](number each) { return tracks[each]; });
    processors_.resize(std::min(processors_.size(), limits.processors()));
  }

  json write() {
    json data{{"headline", headline(all_)}, {"warnings", all_.trace.warnings}, {"causes", cause_names}};
    data["slowest"] = views_of(slowest_of(all_, request_rows(all_), limits_.slowest()));
    add_tables(data);
    data["overview"] = overview();
    json& views = data["views"] = json::array();
    for (const number each : viewed_) views.push_back(view_of(each));
    data["texts"] = texts_;
    return data;
  }

 private:
  /// Its position among the page's texts.
  std::size_t text(std::string_view given) {
    const auto [found, added] = text_positions_.try_emplace(given, texts_.size());
    if (added) texts_.push_back(given);
    return found->second;
  }

  /// False if it finds no room.
  bool add_view(number chosen) {
    const interval life{all_.occurrences[chosen].begin, all_.occurrences[chosen].end};
    std::size_t work = work_;
    for (const number each : processors_) work += trace_.count_on_track(each, life);
    if (viewed_.size() == limits_.views() || (viewed_.size() >= limits_.slowest() && work > most_work)) return false;
    work_ = work;
    viewed_.push_back(chosen);
    return true;
  }

  /// Their positions among the views, for those that find room there.
  std::vector<std::size_t> views_of(const std::vector<number>& chosen) {
    std::vector<std::size_t> positions;
    for (const number each : chosen) {
      const auto position = static_cast<std::size_t>(std::ranges::find(viewed_, each) - viewed_.begin());
      if (position == viewed_.size() && !add_view(each)) continue;
      positions.push_back(position);
    }
    return positions;
  }

  void add_tables(json& data) {
    std::array<std::size_t, 2> counts{};  // of tasks, and of regions
    std::vector<std::pair<number, std::vector<number>>> shown;
    for (number line = 0; line < all_.rows.size(); ++line) {
      if (counts[all_.rows[line].kind == row::region ? 1 : 0]++ < limits_.rows())
        shown.emplace_back(line, slowest_of(all_, std::span(&line, 1), limits_.slowest_in_row()));
    }
    // Every row has its worst occurrence before any has its second.
    for (std::size_t rank = 0; rank < limits_.slowest_in_row(); ++rank) {
      for (const auto& [line, slowest] : shown) {
        if (rank < slowest.size()) views_of({slowest[rank]});
      }
    }
    data["tasks"] = {{"total", counts[0]}, {"rows", json::array()}};
    data["regions"] = {{"total", counts[1]}, {"rows", json::array()}};
    for (const auto& [position, slowest] : shown) {
      const row& line = all_.rows[position];
      data[line.kind == row::region ? "regions" : "tasks"]["rows"].push_back(
          {{"label", text(line.label)},
           {"count", line.count},
           {"durations", {line.median, line.p99, line.longest}},
           {"spent", line.spent},
           {"slowest", views_of(slowest)}});
    }
  }

  json cells_of(lane& filled, interval shown) {
    json cells = json::array();
    for (const cell& each : filled.finish()) {
      const std::vector<std::string_view> awaits = trace_.awaits_of(*each.chief);
      add_flat(cells, each.span.begin - shown.begin, each.span.length(), each.span.length() - each.busy, each.count,
               int{each.chief->why}, text(all_.row_of(each.chief->naming).label),
               text(awaits.empty() ? "" : awaits.front()));
    }
    return cells;
  }

  json regions_of(number task, interval shown, std::size_t most) {
    std::vector<std::pair<double, number>> scored;
    for (const number position : regions_[task]) {
      const occurrence& each = all_.occurrences[position];
      if (each.end > shown.begin && each.begin < shown.end)
        scored.emplace_back(milliseconds(each.duration()), position);
    }
    json regions = json::array();
    for (const number position : largest(std::move(scored), most)) {
      const occurrence& each = all_.occurrences[position];
      add_flat(regions, each.begin - shown.begin, each.duration(), text(all_.rows[each.row].label));
    }
    return regions;
  }

  /// `tasks` are principals, each with the occurrence whose name its lane bears.
  json timeline(interval shown, const std::vector<std::pair<number, number>>& tasks, std::size_t cells) {
    const std::size_t most = cells / std::max<std::size_t>(processors_.size() + tasks.size(), 1);
    json view{{"begin", shown.begin}, {"length", shown.length()}};
    json& lanes = view["lanes"] = json::array();
    for (const number each : processors_) {
      lane filled(shown, most);
      trace_.visit_track(each, shown, [&](const stretch& next) { filled.add(next); });
      const std::string& title = titles_.try_emplace(each, title_of(each, all_.facts)).first->second;
      lanes.push_back(
          {{"title", text(title)}, {"track", each}, {"cells", cells_of(filled, shown)}, {"regions", json::array()}});
    }
    for (const auto& [task, named_for] : tasks) {
      lane filled(shown, most);
      trace_.visit_task(task, shown, [&](const stretch& next) { filled.add(next); });
      lanes.push_back({{"title", text(all_.row_of(named_for).label)},
                       {"track", -1},
                       {"cells", cells_of(filled, shown)},
                       {"regions", regions_of(task, shown, most / 4)}});
    }
    json& wake_ups = view["wakeUps"] = json::array();
    for (const wake_up& each : few_within(all_.facts.wake_ups, shown, cells / 8))
      add_flat(wake_ups, each.from_track, each.sent - shown.begin, each.to_track, each.time - shown.begin);
    json& incidents = view["incidents"] = json::array();
    for (const incident& each : few_within(all_.facts.incidents, shown, cells / 8))
      add_flat(incidents, each.track, each.time - shown.begin, text(each.what));
    return view;
  }

  /// The tasks that lived longest, each under its longest naming.
  json overview() {
    std::vector<std::pair<double, number>> scored;
    for (number position = 0; position < all_.occurrences.size(); ++position) {
      const occurrence& each = all_.occurrences[position];
      if (all_.rows[each.row].kind == row::region) continue;
      const task_facts& task = all_.facts.tasks[each.task];
      if (scored.empty() || all_.occurrences[scored.back().second].task != each.task)
        scored.emplace_back(milliseconds(task.ended - task.born), position);
      if (each.duration() > all_.occurrences[scored.back().second].duration()) scored.back().second = position;
    }
    std::vector<std::pair<number, number>> tasks;
    for (const number each : largest(std::move(scored), limits_.tasks()))
      tasks.emplace_back(all_.occurrences[each].task, each);
    return timeline({0, all_.trace.length()}, tasks, limits_.cells_in_overview());
  }

  /// Its own task, its longest children, and those that it waited for.
  std::vector<std::pair<number, number>> tasks_in_view(number chosen, interval life, const explanation& why) const {
    const number owner = all_.occurrences[chosen].task;
    std::vector<std::pair<double, number>> scored;
    trace_.visit_occurrence(chosen, life, [&](const stretch& each) {
      const number task = all_.principal_of(each);
      if (task == owner) return;
      if (scored.empty() || scored.back().second != task) scored.emplace_back(0, task);
      scored.back().first += milliseconds(each.length());
    });
    std::vector<std::pair<number, number>> tasks{{owner, chosen}};
    for (const number child : largest(std::move(scored), limits_.tasks() / 2))
      tasks.emplace_back(child, all_.naming_before(child, life.end));
    for (const std::vector<culprit>* others : {&why.wakers, &why.lock_holders, &why.processor_holders}) {
      for (const culprit& each : *others) {
        const number task = all_.occurrences[each.occurrence].task;
        if (std::ranges::none_of(tasks, [task](const auto& shown) { return shown.first == task; }))
          tasks.emplace_back(task, each.occurrence);
      }
    }
    return tasks;
  }

  json view_of(number chosen) {
    const occurrence& one = all_.occurrences[chosen];
    const interval life{one.begin, one.end};
    const explanation why = explain(trace_, chosen);
    json view = timeline(life, tasks_in_view(chosen, life, why), limits_.cells_in_other_views() / viewed_.size());
    view["label"] = text(all_.rows[one.row].label);
    view["spent"] = why.spent;
    view["heading"] = heading_of(all_, chosen);
    view["findings"] = lines_of(trace_, why);
    const wait_total& wait = why.longest_wait;
    const auto awaits = wait.longest != nullptr ? trace_.awaits_of(*wait.longest) : std::vector<std::string_view>();
    view["wait"] = why.longest_wait_matters ? describe(wait.kind) : "hardly any";
    view["await"] = text(awaits.empty() || !why.longest_wait_matters ? "" : awaits.front());
    return view;
  }

  const explorer& trace_;
  const analysis& all_;
  const page_limits limits_;
  const grouping regions_;  // by task
  std::vector<number> processors_;
  std::vector<number> viewed_;
  std::size_t work_ = 0;
  std::map<number, std::string> titles_;
  std::vector<std::string_view> texts_;
  std::unordered_map<std::string_view, std::size_t> text_positions_;
};

}  // namespace

void print_html(const analysis& all, std::ostream& out) {
  const explorer trace(all);
  std::string data;
  for (page_limits limits; data.empty() || data.size() > largest_data; limits.divisor *= 2) {
    // With no "<" in the data, no name can end its element or open a comment.
    data = replace_all(text_of(page_writer(trace, limits).write()), "<", "\\u003c");
  }
  const std::string page = replace_all(replace_all(page_html, "/* style */", page_css), "/* script */", page_js);
  out << replace_all(page, "/* data */", data);
}

}  // namespace plait_trace
