// tools/plait-gdb.py reads this structure too: see diagnostics/gdb_layout.cpp.
#pragma once

#include "task/tasks.hpp"

#include <vector>

namespace plait::detail {

/// A task's values, which never change. The set doubles as the extras of the tasks that need nothing else, so
/// inheriting it allocates nothing.
struct task_locals : task_extras {
  struct entry {
    std::uint64_t key;
    std::shared_ptr<const void> value;
    const std::string* shown;  // in dumps, or null; `value` keeps it
  };

  entry newest{};
  std::vector<entry> older;
  std::atomic<std::size_t> users{1};
};

/// What dumps show of the values of a task that cannot run meanwhile, each after a space.
std::string shown_locals(task_record& task);

}  // namespace plait::detail
