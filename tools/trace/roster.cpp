#include "roster.hpp"

#include <algorithm>
#include <utility>

namespace plait_trace {

number roster::add(std::uint64_t id) {
  const auto task = static_cast<number>(states_.size());
  states_.push_back({.id = id});
  result_.tasks.push_back({.principal = task, .began_before = true});
  return task;
}

number roster::with_id(std::uint64_t id) {
  const auto [found, added] = by_id_.try_emplace(id, nowhere);
  if (added) return found->second = add(id);
  return states_[found->second].alive ? found->second : renew(id);
}

number roster::renew(std::uint64_t id) {
  const auto [found, added] = by_id_.try_emplace(id, nowhere);
  if (!added) {
    const number old = found->second;
    if (states_[old].alive && states_[old].only_found) {
      if (principal(old) == old) facts(old).counts = false;
      states_[old].since = now;
    }
    finish(old);
  }
  const number task = found->second = add(id);
  states_[task].since = states_[task].called_for = facts(task).born = now;
  facts(task).began_before = false;
  return task;
}

bool roster::is_same_task(std::uint64_t id, number task) noexcept {
  const auto found = by_id_.find(id);
  return found != by_id_.end() && states_[found->second].alive && principal(found->second) == principal(task);
}

number roster::principal(number task) noexcept {
  number top = task;
  while (facts(top).principal != top) top = facts(top).principal;
  while (task != top) task = std::exchange(facts(task).principal, top);
  return top;
}

void roster::merge(number absorbed, number into) noexcept {
  const number top = principal(into);
  facts(principal(absorbed)).principal = top;
}

void roster::set_awaits(number task, std::string_view chain) {
  if (chain.empty()) return;
  const auto [found, added] = chains_.try_emplace(chain, static_cast<number>(result_.awaits.size()));
  if (added) result_.awaits.push_back(chain);
  states_[task].awaits = found->second;
  if (const number body = std::exchange(states_[task].last_body, nowhere); body != nowhere)
    facts(body).outer_awaits = found->second;
}

number roster::track_of(const thread_state& on) {
  const bool placed = on.without_processor == unknown_cause && on.runtime != 0 && on.heard_of;
  const track key = placed ? track{false, on.runtime, on.processor} : track{true, 0, on.id};
  const auto [found, added] = tracks_.try_emplace(key, static_cast<number>(result_.tracks.size()));
  if (added) {
    result_.tracks.push_back(key);
    track_ends_.push_back(0);
  }
  return found->second;
}

void roster::settle(number task, bool makes_way) {
  if (task == nowhere) return;
  task_state& state = states_[task];
  stretch spent{.begin = std::exchange(state.since, now), .end = now, .task = task};
  spent.why = state.thread != nullptr ? state.thread->doing() : state.waiting;
  if (spent.why == unknown_cause || spent.begin == now || (state.bodies != 0 && state.thread == nullptr)) return;
  task_state& whole = states_[principal(task)];
  if (state.thread != nullptr) {
    whole.ran += spent.length();
    spent.track = track_of(*state.thread);
    spent.begin = std::max(spent.begin, std::exchange(track_ends_[spent.track], now));
  } else {
    spent.awaits = state.awaits;
    spent.reason = state.reason;
    if (spent.why == sync_wait) spent.waker = state.waker;
    if (spent.reason != 0 && !makes_way) {
      whole.called_for = now;
      whole.ran = 0;
    }
  }
  result_.stretches.push_back(spent);
}

void roster::unseat(number task) noexcept {
  if (thread_state* on = std::exchange(states_[task].thread, nullptr)) on->task = nowhere;
}

void roster::finish(number task) {
  if (!std::exchange(states_[task].alive, false)) return;
  settle(task);
  unseat(task);
  facts(task).ended = now;
  states_[task].waiting = unknown_cause;
  if (const number parent = states_[task].stands_for; parent != nowhere) {
    settle(parent);
    --states_[parent].bodies;
  }
}

void roster::finish_all() {
  for (auto task = static_cast<number>(states_.size()); task-- > 0;) {
    if (states_[task].alive) {
      facts(task).unfinished = true;
      facts(task).last_run = now;
    }
    finish(task);
  }
  for (number task = 0; task < states_.size(); ++task) {
    task_facts& whole = facts(principal(task));
    whole.ended = std::max(whole.ended, facts(task).ended);
  }
}

}  // namespace plait_trace
