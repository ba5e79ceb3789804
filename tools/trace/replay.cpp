// A task is charged for a stretch of time when the stretch ends, since the event that ends it often tells its cause.
//
// Two things need care. A worker stamps `stop` and `end` after other threads can reach the task, so the next `ready`,
// `run` or even `spawn` of that address may come first. And a trace may begin in the middle of things: whatever is
// first learnt about a task or a thread is taken to have been so from the beginning.
#include <plait/runtime/detail/context.hpp>

#include "accounts.hpp"
#include "states.hpp"

#include <algorithm>
#include <deque>
#include <utility>

namespace plait_trace {
namespace {

using format::event_kind;
namespace origin = format::origin;

cause cause_of_wait(unsigned reason) noexcept {
  if (reason == format::yielded) return scheduler_wait;
  if (reason == format::yielded_on_request) return preempted;
  switch (static_cast<plait::wait_reason>(reason)) {
    case plait::wait_reason::timer:
      return timer_wait;
    case plait::wait_reason::none:  // neither parked nor queued: its socket call is in a batch
    case plait::wait_reason::network:
      return network_wait;
    default:
      return sync_wait;
  }
}

class player {
 public:
  player(const recording& trace, bool with_timeline) : trace_(trace), with_timeline_(with_timeline) {}

  ledger play() && {
    for (const event& each : trace_.events) {
      now_ = trace_.time_of(each.ticks);
      apply(each);
    }
    now_ = trace_.length();
    for (auto task = static_cast<number>(tasks_.size()); task-- > 0;) finish(task);
    accounts_.close(trace_, result_);
    rank_rows(result_.region_rows);
    return std::move(result_);
  }

 private:
  void apply(const event& happened) {
    const format::event_head head = happened.head();
    thread_state* on = happened.thread != 0 ? &thread_of(happened.thread, happened.runtime) : nullptr;
    if (happened.after_gap && on != nullptr) abandon(*on);
    switch (head.kind) {
      case event_kind::spawn:
        return spawn(head.subject, happened.slot(1), on);
      case event_kind::ready:
        return make_ready(task_of(head.subject), head.detail, on);
      case event_kind::handoff:
      case event_kind::preempt:
      case event_kind::regain:
        return change_hands(thread_of(static_cast<std::uint32_t>(head.subject), 0), head);
      case event_kind::name:
        accounts_.of(task_of(head.subject)).name = happened.text();
        return;
      case event_kind::found:
      case event_kind::found_running:
        return find(happened);
      default:
        if (on != nullptr) apply_on(*on, happened);
    }
  }

  void apply_on(thread_state& on, const event& happened) {
    const format::event_head head = happened.head();
    switch (head.kind) {
      case event_kind::run:
        return run(on, head, happened.slot(1));
      case event_kind::stop:
      case event_kind::end:
        return stop(on, head);
      case event_kind::enter_syscall:
      case event_kind::exit_syscall:
        return mark_syscall(on, head.kind == event_kind::enter_syscall);
      case event_kind::steal:
        ++result_.steals;
        abandon(on);
        on.processor = head.detail;
        on.without_processor = unknown_cause;
        return note_incident("steal", on);
      case event_kind::begin_region:
        identify(on, head.subject);
        return begin_region(task_of(head.subject), happened.text());
      case event_kind::end_region:
        return end_region(task_of(head.subject));
      default:
        return;  // a kind that a later release has added
    }
  }

  number new_task(std::uint64_t id) {
    tasks_.push_back({.id = id});
    return accounts_.open();
  }

  number task_of(std::uint64_t id) {
    const auto [found, added] = by_id_.try_emplace(id, nowhere);
    if (added || !tasks_[found->second].alive) {
      found->second = new_task(id);
      tasks_.back().since = added ? 0 : now_;
    }
    return found->second;
  }

  /// The address has passed to a new task.
  number renew(std::uint64_t id) {
    const auto [found, added] = by_id_.try_emplace(id, nowhere);
    if (!added) {
      const task_state& old = tasks_[found->second];
      if (old.alive && old.only_found) {
        if (accounts_.principal(found->second) == found->second) accounts_.of(found->second).counts = false;
        tasks_[found->second].since = now_;
      }
      finish(found->second);
    }
    found->second = new_task(id);
    tasks_.back().since = now_;
    return found->second;
  }

  thread_state& thread_of(std::uint32_t id, std::uint32_t runtime) {
    if (last_thread_ == nullptr || last_thread_->id != id) {
      const auto [found, added] = threads_.try_emplace(id);
      last_thread_ = &found->second;
      if (added) {
        const number stand_in = new_task(0);
        accounts_.of(stand_in).counts = false;
        *last_thread_ = {.id = id, .task = stand_in};
        tasks_[stand_in].thread = last_thread_;
      }
    }
    if (runtime != 0) last_thread_->runtime = runtime;
    return *last_thread_;
  }

  number track_of(const thread_state& on) {
    const bool placed = on.without_processor == unknown_cause && on.runtime != 0 && on.heard_of;
    const track key = placed ? track{false, on.runtime, on.processor} : track{true, 0, on.id};
    const auto [found, added] = tracks_.try_emplace(key, static_cast<number>(result_.tracks.size()));
    if (added) {
      result_.tracks.push_back(key);
      track_ends_.push_back(0);
    }
    return found->second;
  }

  void note_incident(std::string_view what, const thread_state& on) {
    if (with_timeline_) result_.incidents.push_back({what, track_of(on), now_});
  }

  /// Charges the task for the time since its last charge.
  void settle(number task) {
    if (task == nowhere) return;
    task_state& state = tasks_[task];
    nanos begin = std::exchange(state.since, now_);
    const cause why = state.thread != nullptr ? state.thread->doing() : state.waiting;
    if (why == unknown_cause || begin == now_ || (state.bodies != 0 && state.thread == nullptr)) return;
    accounts_.of(task).spent[why] += static_cast<double>(now_ - begin) / 1e6;
    if (!with_timeline_) return;
    const number track = state.thread != nullptr ? track_of(*state.thread) : nowhere;
    if (track != nowhere) begin = std::max(begin, std::exchange(track_ends_[track], now_));
    result_.stretches.push_back({begin, now_, task, track, why});
  }

  void unseat(number task) noexcept {
    if (thread_state* on = std::exchange(tasks_[task].thread, nullptr)) on->task = nowhere;
  }

  /// What the thread has been running, and until when, is not known after all.
  void abandon(thread_state& on) noexcept {
    on.guessing = false;
    on.heard_of = true;
    if (on.task == nowhere) return;
    tasks_[on.task].waiting = unknown_cause;
    unseat(on.task);
  }

  /// Tells which task the thread has been running since the beginning, unless that is known.
  void identify(thread_state& on, std::uint64_t id) {
    if (!std::exchange(on.guessing, false)) return;
    const number task = task_of(id);
    const number stand_in = on.task;
    if (tasks_[task].has_run) return abandon(on);
    unseat(stand_in);
    unseat(task);
    accounts_.merge(stand_in, task);
    tasks_[task].since = std::max(tasks_[task].since, tasks_[stand_in].since);
    tasks_[task].thread = &on;
    tasks_[task].has_run = true;
    on.task = task;
  }

  void learn_origin(number task, format::slot from) {
    if (std::exchange(tasks_[task].has_origin, true)) return;
    const std::uint64_t parent_id = from.second >> origin::parent_shift;
    const number parent = parent_id != 0 ? task_of(parent_id) : nowhere;
    if (parent == nowhere || (from.second & origin::body) == 0) {
      accounts_.of(task).site = from.first;
      accounts_.of(task).parent = parent;
      return;
    }
    if ((from.second & origin::first_run) != 0) settle(parent);
    ++tasks_[parent].bodies;
    tasks_[task].stands_for = parent;
    accounts_.merge(task, parent);
  }

  void finish(number task) {
    if (!std::exchange(tasks_[task].alive, false)) return;
    settle(task);
    while (!regions_.empty() && regions_.contains(task)) end_region(task);
    unseat(task);
    tasks_[task].waiting = unknown_cause;
    if (const number parent = tasks_[task].stands_for; parent != nowhere) {
      settle(parent);
      --tasks_[parent].bodies;
    }
  }

  void note_waker(task_state& woken, const thread_state* on) {
    woken.woken_at = now_;
    woken.woken_from = with_timeline_ && on != nullptr && on->task != nowhere && !on->guessing && on != woken.thread
                           ? track_of(*on)
                           : nowhere;
  }

  void spawn(std::uint64_t id, format::slot from, const thread_state* on) {
    const number task = renew(id);
    learn_origin(task, from);
    tasks_[task].waiting = scheduler_wait;
    note_waker(tasks_[task], on);
  }

  void make_ready(number task, unsigned reason, thread_state* on) {
    task_state& state = tasks_[task];
    const bool yields = reason == format::yielded || reason == format::yielded_on_request;
    const cause next = yields && (on == nullptr || !on->handed_off) ? cause_of_wait(reason) : scheduler_wait;
    if (yields && on != nullptr) identify(*on, state.id);
    if (std::exchange(state.only_found, false) && !yields) unseat(task);
    note_waker(state, on);
    if (state.thread != nullptr) {
      state.next_wait = next;
      return;
    }
    if (!yields) state.waiting = cause_of_wait(reason);
    settle(task);
    state.waiting = next;
  }

  void run(thread_state& on, format::event_head head, format::slot from) {
    number task = task_of(head.subject);
    if ((from.second & origin::first_run) != 0 && (tasks_[task].has_run || tasks_[task].only_found))
      task = renew(head.subject);
    learn_origin(task, from);
    settle(task);
    unseat(task);
    abandon(on);
    on.task = task;
    on.processor = head.detail;
    on.in_syscall = on.handed_off = false;
    on.without_processor = (from.second & origin::no_processor) != 0 ? preempted : unknown_cause;

    task_state& state = tasks_[task];
    state.thread = &on;
    state.has_run = true;
    state.only_found = false;
    state.next_wait = unknown_cause;
    if (const number waker = std::exchange(state.woken_from, nowhere); waker != nowhere)
      result_.wake_ups.push_back({waker, track_of(on), state.woken_at, now_});
  }

  void stop(thread_state& on, format::event_head head) {
    if (head.subject == 0) {  // whichever it was running, for whatever reason
      settle(on.task);
      return abandon(on);
    }
    identify(on, head.subject);
    const number task = on.task;
    if (task == nowhere || tasks_[task].id != head.subject) return;
    if (head.kind == event_kind::end) return finish(task);
    settle(task);
    unseat(task);
    task_state& state = tasks_[task];
    state.only_found = false;
    state.waiting = state.next_wait != unknown_cause ? state.next_wait : cause_of_wait(head.detail);
  }

  void mark_syscall(thread_state& on, bool entering) {
    on.in_syscall = !entering;
    settle(on.task);
    on.in_syscall = entering;
    if (!entering && on.without_processor != unknown_cause) on.without_processor = scheduler_wait;
  }

  void change_hands(thread_state& of, format::event_head head) {
    const bool regains = head.kind == event_kind::regain;
    if (!std::exchange(of.heard_of, true)) {
      of.processor = head.detail;
      if (regains) of.without_processor = preempted;
    }
    settle(of.task);
    if (!regains && of.without_processor == unknown_cause) {
      ++(head.kind == event_kind::handoff ? result_.handoffs : result_.preemptions);
      note_incident(head.kind == event_kind::handoff ? "hand-off" : "preemption", of);
    }
    of.processor = head.detail;
    of.without_processor = head.kind == event_kind::handoff ? syscall_blocking : preempted;
    if (regains) of.without_processor = unknown_cause;
    if (!regains) of.handed_off = head.kind == event_kind::handoff;
  }

  void find(const event& happened) {
    const format::event_head head = happened.head();
    const format::slot from = happened.slot(1);
    const number task = task_of(head.subject);
    learn_origin(task, from);
    if (tasks_[task].has_run || tasks_[task].waiting != unknown_cause) return;
    tasks_[task].only_found = true;
    if (head.kind == event_kind::found) {
      tasks_[task].waiting = cause_of_wait(head.detail);
      return;
    }
    const format::slot where = happened.slot(2);
    thread_state& on = thread_of(static_cast<std::uint32_t>(where.first), static_cast<std::uint32_t>(where.second));
    if (!std::exchange(on.heard_of, true)) {
      on.processor = head.detail;
      on.in_syscall = (from.second & origin::in_syscall) != 0;
      on.without_processor = (from.second & origin::no_processor) != 0 ? preempted : unknown_cause;
    }
    identify(on, head.subject);
  }

  void begin_region(number task, std::string_view name) {
    settle(task);
    regions_[task].push_back({name, now_, accounts_.of(task).spent});
  }

  void end_region(number task) {
    const auto open = regions_.find(task);
    if (open == regions_.end()) return;
    settle(task);
    const open_region& region = open->second.back();
    const auto [found, added] = region_rows_.try_emplace(region.name, result_.region_rows.size());
    if (added) result_.region_rows.push_back({.label = std::string(region.name)});
    row& line = result_.region_rows[found->second];
    ++line.count;
    times spent = accounts_.of(task).spent;
    std::ranges::transform(spent, region.spent_before, spent.begin(), std::minus());
    add_times(line.spent, spent);
    if (with_timeline_) result_.regions.push_back({region.begin, now_, task, region.name});
    open->second.pop_back();
    if (open->second.empty()) regions_.erase(open);
  }

  const recording& trace_;
  const bool with_timeline_;
  nanos now_ = 0;
  ledger result_;
  accounts accounts_;
  std::deque<task_state> tasks_;  // in step with the accounts
  std::unordered_map<std::uint64_t, number> by_id_;
  std::unordered_map<std::uint32_t, thread_state> threads_;
  thread_state* last_thread_ = nullptr;
  std::map<track, number> tracks_;
  std::vector<nanos> track_ends_;
  std::unordered_map<number, std::vector<open_region>> regions_;
  std::unordered_map<std::string_view, std::size_t> region_rows_;
};

}  // namespace

ledger replay(const recording& trace, bool with_timeline) { return player(trace, with_timeline).play(); }

}  // namespace plait_trace
