// The text of a task dump. tools/plait-gdb.py makes the same from outside the process.
#include <plait/runtime/runtime.hpp>

#include "diagnostics/snapshot.hpp"
#include "diagnostics/stats.hpp"
#include "task/format.hpp"
#include "task/tasks.hpp"

#include <map>

namespace plait {
namespace detail {
namespace {

std::string identity_of(const task_sample& task) {
  std::string text = task.name ? '"' + escape_controls(*task.name) + "\" " : "";
  const std::source_location site = task.record->site;
  return text +
         (site.line() == 0 ? "started by when_all" : fmt::format("spawned at {}:{}", site.file_name(), site.line()));
}

std::string state_of(const task_sample& task) {
  std::string state = task.held ? "held back by its scope's limit" : "runnable";
  if (task.waits_for) state = fmt::format("waiting ({})", to_string(*task.waits_for));
  if (task.runs_on) state = task.runs_on->in_syscall ? "in a blocking call" : "running";
  return task.cancelled ? state + ", cancelled" : state;
}

/// plait's own templates would only repeat the line that calls them.
bool is_plumbing(std::source_location await) noexcept {
  return std::string_view(await.file_name()).find("include/plait/") != std::string_view::npos;
}

/// A task, with those that run in its place.
std::string entry_of(task_tree tree, std::size_t principal) {
  std::vector<const task_sample*> nest;
  for (std::size_t at = principal; at != task_sample::none; at = tree[at].body) nest.push_back(&tree[at]);
  std::string text = fmt::format("{}: {}\n", identity_of(*nest.front()), state_of(*nest.back()));
  for (; !nest.empty(); nest.pop_back()) {
    for (const std::source_location await : nest.back()->awaits) {
      if (!is_plumbing(await))
        text += fmt::format("    {}:{} in {}\n", await.file_name(), await.line(), await.function_name());
    }
  }
  return text;
}

std::string count_of_tasks(std::size_t count) { return fmt::format("{} task{}", count, count == 1 ? "" : "s"); }

}  // namespace

std::string describe_task(const task_sample& task) { return "task " + identity_of(task); }

std::string dump_tasks(scheduler& owner) {
  std::map<std::string, std::size_t> alike;
  std::size_t total = 0;
  const auto add = [&](task_tree tree) {
    for (std::size_t member = 0; member < tree.size(); ++member) {
      if (tree[member].is_body) continue;
      ++alike[entry_of(tree, member)];
      ++total;
    }
  };
  // A walk can miss a short job that keeps spawning its successor.
  for (int walks = 0; walks < 100 && total == 0 && !owner.roots().all_finished(); ++walks)
    for_each_task_tree(owner, add);
  std::multimap<std::size_t, std::string_view, std::greater<>> by_count;
  for (const auto& [entry, count] : alike) by_count.emplace(count, entry);
  std::string text = count_of_tasks(total) + " in all\n";
  for (const auto& [count, entry] : by_count) text += fmt::format("{} {}", count_of_tasks(count), entry);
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
