// The text of a task dump. tools/plait-gdb.py makes the same from outside the process.
#include <plait/runtime/runtime.hpp>

#include "diagnostics/own_files.hpp"
#include "diagnostics/snapshot.hpp"
#include "diagnostics/stats.hpp"
#include "diagnostics/wait_clock.hpp"
#include "task/format.hpp"
#include "task/tasks.hpp"

#include <map>

namespace plait {
namespace detail {
namespace {

/// Where plait itself has started a child, it is the line of the nearest ancestor that the user has started.
std::source_location site_of(task_tree tree, std::size_t member) noexcept {
  for (std::size_t at = member; at != task_sample::none; at = tree[at].parent) {
    const std::source_location site = tree[at].record->site.get();
    if (site.line() != 0 && !is_own_file(site.file_name())) return site;
  }
  return tree[member].record->site.get();
}

std::string identity_of(const task_sample& task, std::source_location site, std::string_view locals = {}) {
  std::string text = task.name ? '"' + *task.name + '"' : "";
  text = escape_controls(text.append(locals.substr(text.empty() && !locals.empty() ? 1 : 0)));
  if (!text.empty()) text += ' ';
  return text + (site.line() == 0 ? "spawned at an unknown line"
                                  : fmt::format("spawned at {}:{}", site.file_name(), site.line()));
}

std::string state_of(const task_sample& task) {
  std::string state = task.held ? "held back by its scope's limit" : "runnable";
  if (task.waits_for) state = fmt::format("waiting ({})", to_string(*task.waits_for));
  if (task.runs_on) state = task.runs_on->in_syscall ? "in a blocking call" : "running";
  return task.cancelled ? state + ", cancelled" : state;
}

/// What a dump says of a task, but for how long it has waited: the first line, and those below.
using likeness = std::pair<std::string, std::string>;
constexpr std::int64_t not_waiting = INT64_MAX;

/// A task, with those that run in its place, and since when it waits.
std::pair<likeness, std::int64_t> entry_of(task_tree tree, std::size_t principal) {
  std::vector<const task_sample*> nest;
  for (std::size_t at = principal; at != task_sample::none; at = tree[at].body) nest.push_back(&tree[at]);
  const task_sample& innermost = *nest.back();
  likeness text{identity_of(tree[principal], site_of(tree, principal), innermost.locals) + ": " + state_of(innermost),
                ""};
  for (; !nest.empty(); nest.pop_back()) {
    for (const std::source_location await : nest.back()->awaits) {
      if (!is_own_header(await.file_name()))
        text.second += fmt::format("    {}:{} in {}\n", await.file_name(), await.line(), await.function_name());
    }
  }
  return {std::move(text), innermost.waits_for ? innermost.waits_since : not_waiting};
}

std::string count_of_tasks(std::size_t count) { return fmt::format("{} task{}", count, count == 1 ? "" : "s"); }

std::string format_ticks(std::int64_t ticks) {
  static_assert(stamp_scale::tick == second / 10);
  const std::int64_t minutes = ticks / 600;
  if (minutes < 10) return fmt::format("{}.{} s", ticks / 10, ticks % 10);
  return minutes < 60 ? fmt::format("{} min", minutes) : fmt::format("{} h {} min", minutes / 60, minutes % 60);
}

/// Like tasks that have waited about as long.
struct task_batch {
  const likeness* text;
  std::size_t count;
  std::int64_t longest;  // in ticks; negative if they do not wait
  std::int64_t shortest;

  /// A stamp is up to one tick off.
  bool takes(std::int64_t waited) const noexcept { return 2 * (waited + 1) >= longest; }

  std::string to_text() const {
    std::string waited;
    if (longest >= 0)
      waited = " for " + (shortest != longest ? format_ticks(shortest) + " to " : "") + format_ticks(longest);
    return fmt::format("{} {}{}\n{}", count_of_tasks(count), text->first, waited, text->second);
  }
};

/// How many like tasks began to wait at each tick.
using task_census = std::map<likeness, std::map<std::int64_t, std::size_t>>;

/// The longest waits come first.
std::vector<task_batch> batches_of(const task_census& tasks, std::int64_t now) {
  std::vector<task_batch> batches;
  for (const auto& [text, by_time] : tasks) {
    for (const auto& [since, count] : by_time) {
      const std::int64_t waited = since == not_waiting ? -1 : std::max<std::int64_t>(now - since, 0);
      if (batches.empty() || batches.back().text != &text || !batches.back().takes(waited))
        batches.push_back({&text, 0, waited, waited});
      batches.back().count += count;
      batches.back().shortest = waited;
    }
  }
  std::ranges::sort(batches, [](const task_batch& a, const task_batch& b) {
    return std::tie(b.longest, b.count, *a.text) < std::tie(a.longest, a.count, *b.text);
  });
  return batches;
}

}  // namespace

std::string describe_task(task_tree tree, std::size_t member) {
  return "task " + identity_of(tree[member], site_of(tree, member));
}

std::string dump_tasks(scheduler& owner) {
  task_census tasks;
  std::size_t total = 0;
  const auto add = [&](task_tree tree) {
    for (std::size_t member = 0; member < tree.size(); ++member) {
      if (tree[member].is_body) continue;
      auto [text, since] = entry_of(tree, member);
      ++tasks[std::move(text)][since];
      ++total;
    }
  };
  // A walk can miss a short job that keeps spawning its successor.
  for (int walks = 0; walks < 100 && total == 0 && !owner.roots().all_finished(); ++walks)
    for_each_task_tree(owner, add);
  std::string text = count_of_tasks(total) + " in all\n";
  for (const task_batch& each : batches_of(tasks, read_wait_clock())) text += each.to_text();
  return text;
}

void log_dump(scheduler& owner, lowlevel::log_level level, std::string_view heading) {
  const std::string text = fmt::format("{}: {}", heading, dump_tasks(owner));
  for (std::string_view rest = text; !rest.empty();) {
    const std::size_t end = rest.find('\n');
    lowlevel::log(level, rest.substr(0, end));
    rest.remove_prefix(end + 1);
  }
}

}  // namespace detail

std::string runtime::dump() const {
  scheduler_->require_own();
  return detail::dump_tasks(*scheduler_);
}

std::string this_runtime::dump() { return detail::dump_tasks(detail::observed_scheduler("dump")); }

}  // namespace plait
