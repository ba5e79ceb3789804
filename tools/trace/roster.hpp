// The replay's tasks, and the time that it has charged them. A task's number is its position here and in the ledger.
#pragma once

#include "states.hpp"

#include <map>

namespace plait_trace {

class roster {
 public:
  explicit roster(ledger& result) noexcept : result_(result) {}

  task_state& operator[](number task) noexcept { return states_[task]; }
  task_facts& facts(number task) noexcept { return result_.tasks[task]; }

  /// One that has been there since the trace began, unless the caller says otherwise.
  number add(std::uint64_t id);
  /// The living task with this id, which is added if there is none.
  number with_id(std::uint64_t id);
  /// The id has passed to a new task.
  number renew(std::uint64_t id);
  /// Whether the living task with this id, if there is one, has the same principal as `task`.
  bool is_same_task(std::uint64_t id, number task) noexcept;

  number principal(number task) noexcept;
  /// From now on `absorbed`, and what it did before, belongs to `into`.
  void merge(number absorbed, number into) noexcept;
  /// Notes where a task that has been woken, or found, has been waiting.
  void set_awaits(number task, std::string_view chain);

  number track_of(const thread_state& on);
  /// Charges the task for the time since its last charge. One that `makes_way` for its body has not waited, as its
  /// author sees it.
  void settle(number task, bool makes_way = false);
  /// Takes it off its thread.
  void unseat(number task) noexcept;
  void finish(number task);
  /// At the end of the trace.
  void finish_all();

  nanos now = 0;

 private:
  ledger& result_;
  std::deque<task_state> states_;
  std::unordered_map<std::uint64_t, number> by_id_;
  std::unordered_map<std::string_view, number> chains_;
  std::map<track, number> tracks_;
  std::vector<nanos> track_ends_;
};

}  // namespace plait_trace
