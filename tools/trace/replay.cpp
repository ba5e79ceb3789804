// A task is charged for a stretch of time when the stretch ends, since the event that ends it often tells its cause.
//
// Two things need care. A worker stamps `stop` and `end` after other threads can reach the task, so the next `ready`,
// `run` or even `spawn` of that address may come first. And a trace may begin in the middle of things: whatever is
// first learnt about a task or a thread is taken to have been so from the beginning.
#include <plait/runtime/wait_reason.hpp>

#include "roster.hpp"

#include <algorithm>
#include <utility>

namespace plait_trace {
namespace {

using format::event_kind;
namespace origin = format::origin;

/// A task that has run for less than this since it was woken has hardly run.
constexpr nanos prompt = 1'000'000;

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

/// `detail` is that of an event.
void wait_for(task_state& state, unsigned detail) noexcept {
  state.waiting = cause_of_wait(detail);
  state.reason = static_cast<std::uint8_t>(detail < format::yielded ? detail : 0);
}

void wait_in_queue(task_state& state, cause why) noexcept {
  state.waiting = why;
  state.reason = 0;
}

class player {
 public:
  player(const recording& trace, bool for_timeline) : trace_(trace), for_timeline_(for_timeline) {}

  ledger play() && {
    trace_.for_each_event([this](const event& each) {
      tasks_.now = std::max(tasks_.now, trace_.time_of(each.ticks()));
      apply(each);
    });
    tasks_.now = trace_.length();
    tasks_.finish_all();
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
        return make_ready(tasks_.with_id(head.subject), happened, on);
      case event_kind::handoff:
      case event_kind::preempt:
      case event_kind::regain:
        return change_hands(thread_of(static_cast<std::uint32_t>(head.subject), 0), head);
      case event_kind::name:
        return give_name(happened, on);
      case event_kind::found:
      case event_kind::found_running:
        return find(happened);
      default:
        if (on != nullptr) apply_on(*on, happened);
    }
  }

  void apply_on(thread_state& on, const event& happened) {
    const format::event_head head = happened.head();
    const std::uint16_t depth = std::exchange(on.depth, 0);
    switch (head.kind) {
      case event_kind::run:
        return run(on, head, happened.slot(1), depth);
      case event_kind::stop:
      case event_kind::end:
        return stop(on, head);
      case event_kind::follow: {
        const number task = tasks_.with_id(head.subject);
        tasks_[task].waker = on.known_task();
        return tasks_.set_awaits(task, happened.awaits());
      }
      case event_kind::enter_syscall:
      case event_kind::exit_syscall:
        return mark_syscall(on, head.kind == event_kind::enter_syscall);
      case event_kind::steal:
        ++result_.steals;
        abandon(on);
        on.processor = head.detail;
        on.without_processor = unknown_cause;
        return note_incident("steal", on);
      case event_kind::depth:
        on.depth = static_cast<std::uint16_t>(head.detail);
        return;
      case event_kind::end_name:
        if (on.named_job == head.subject) return end_job_name(on);
        if (on.task != nowhere && tasks_.is_same_task(head.subject, on.task)) add_mark(on.task, mark::end_name);
        return;
      case event_kind::begin_region:
        identify(on, head.subject);
        return add_mark(on.task, mark::begin_region, happened.text(), depth);
      case event_kind::end_region:
        return add_mark(on.known_task(), mark::end_region);
      default:
        return;  // a kind that a later release has added
    }
  }

  thread_state& thread_of(std::uint32_t id, std::uint32_t runtime) {
    if (last_thread_ == nullptr || last_thread_->id != id) {
      const auto [found, added] = threads_.try_emplace(id);
      last_thread_ = &found->second;
      if (added) {
        const number stand_in = tasks_.add(0);
        tasks_.facts(stand_in).counts = false;
        *last_thread_ = {.id = id, .task = stand_in};
        tasks_[stand_in].thread = last_thread_;
      }
    }
    if (runtime != 0) last_thread_->runtime = runtime;
    return *last_thread_;
  }

  void note_incident(std::string_view what, const thread_state& on) {
    if (for_timeline_) result_.incidents.push_back({what, tasks_.track_of(on), tasks_.now});
  }

  /// For a task that is running, if it is known. No stretch of it spans a mark.
  void add_mark(number task, mark::kind_type kind, std::string_view text = {}, std::uint16_t depth = 0) {
    if (task == nowhere) return;
    tasks_.settle(task);
    const task_state& whole = tasks_[tasks_.principal(task)];
    result_.marks.push_back({tasks_.now, whole.ran < prompt ? whole.called_for : tasks_.now, text, task, depth, kind});
  }

  void give_name(const event& happened, thread_state* on) {
    const std::uint64_t id = happened.head().subject;
    const number running = on != nullptr ? on->known_task() : nowhere;
    // Between tasks, a name is only repeated.
    if (running == nowhere)
      return result_.marks.push_back(
          {tasks_.now, tasks_.now, happened.text(), tasks_.with_id(id), 0, mark::known_name});
    const bool is_job = tasks_[tasks_.principal(running)].has_origin && !tasks_.is_same_task(id, running);
    const std::uint16_t depth = std::exchange(on->depth, 0);
    if (is_job) on->named_job = id;
    add_mark(running, mark::name, happened.text(), is_job ? mark::job_depth : depth);
  }

  void end_job_name(thread_state& on) {
    if (std::exchange(on.named_job, 0) != 0) add_mark(on.task, mark::end_name);
  }

  /// What the thread has been running, and until when, is not known after all.
  void abandon(thread_state& on) noexcept {
    on.guessing = false;
    on.heard_of = true;
    on.named_job = 0;
    if (on.task == nowhere) return;
    tasks_[on.task].waiting = unknown_cause;
    tasks_.unseat(on.task);
  }

  /// Tells which task the thread has been running since the beginning, unless that is known.
  void identify(thread_state& on, std::uint64_t id) {
    if (!std::exchange(on.guessing, false)) return;
    const number task = tasks_.with_id(id);
    const number stand_in = on.task;
    if (tasks_[task].has_run) return abandon(on);
    tasks_.unseat(stand_in);
    tasks_.unseat(task);
    tasks_.merge(stand_in, task);
    tasks_[task].since = std::max(tasks_[task].since, tasks_[stand_in].since);
    tasks_[task].thread = &on;
    tasks_[task].has_run = true;
    on.task = task;
  }

  void learn_origin(number task, format::slot from) {
    if (std::exchange(tasks_[task].has_origin, true)) return;
    const std::uint64_t parent_id = from.second >> origin::parent_shift;
    const number parent = parent_id != 0 ? tasks_.with_id(parent_id) : nowhere;
    task_facts& facts = tasks_.facts(task);
    facts.site = from.first;
    facts.parent = parent;
    if (parent == nowhere || (from.second & origin::body) == 0) return;
    if ((from.second & origin::first_run) != 0) tasks_.settle(parent, true);
    ++tasks_[parent].bodies;
    tasks_[parent].last_body = task;
    facts.outer_awaits = tasks_[parent].awaits;
    tasks_[task].stands_for = parent;
    tasks_.merge(task, parent);
  }

  void note_waker(task_state& woken, const thread_state* on) {
    woken.woken_at = tasks_.now;
    woken.waker = on != nullptr && on != woken.thread ? on->known_task() : nowhere;
    woken.woken_from = for_timeline_ && woken.waker != nowhere ? tasks_.track_of(*on) : nowhere;
  }

  void spawn(std::uint64_t id, format::slot from, const thread_state* on) {
    const number task = tasks_.renew(id);
    learn_origin(task, from);
    wait_in_queue(tasks_[task], scheduler_wait);
    note_waker(tasks_[task], on);
  }

  void make_ready(number task, const event& happened, thread_state* on) {
    task_state& state = tasks_[task];
    const unsigned reason = happened.head().detail;
    const bool yields = reason == format::yielded || reason == format::yielded_on_request;
    const cause next = yields && (on == nullptr || !on->handed_off) ? cause_of_wait(reason) : scheduler_wait;
    if (yields && on != nullptr) identify(*on, state.id);
    if (std::exchange(state.only_found, false) && !yields) tasks_.unseat(task);
    note_waker(state, on);
    tasks_.set_awaits(task, happened.awaits());
    if (state.thread != nullptr) {
      state.next_wait = next;
      return;
    }
    // A task whose socket call was in a batch has stopped with no reason, and never parked.
    if (!yields && (state.waiting != network_wait || cause_of_wait(reason) != network_wait)) wait_for(state, reason);
    tasks_.settle(task);
    wait_in_queue(state, next);
  }

  void run(thread_state& on, format::event_head head, format::slot from, std::uint16_t depth) {
    number task = tasks_.with_id(head.subject);
    const bool is_first = (from.second & origin::first_run) != 0;
    if (is_first && (tasks_[task].has_run || tasks_[task].only_found)) task = tasks_.renew(head.subject);
    task_state& state = tasks_[task];
    task_facts& facts = tasks_.facts(task);
    if (is_first && state.waiting == unknown_cause) {  // it had no `spawn`
      facts.born = state.called_for = tasks_.now;
      facts.began_before = false;
    }
    if (is_first) facts.fork_depth = depth;
    facts.last_run = tasks_.now;

    learn_origin(task, from);
    tasks_.settle(task);
    tasks_.unseat(task);
    abandon(on);
    on.task = task;
    on.processor = head.detail;
    on.in_syscall = on.handed_off = false;
    on.without_processor = (from.second & origin::no_processor) != 0 ? preempted : unknown_cause;

    state.thread = &on;
    state.has_run = true;
    state.only_found = false;
    state.next_wait = unknown_cause;
    state.awaits = state.waker = nowhere;
    if (const number waker = std::exchange(state.woken_from, nowhere); waker != nowhere)
      result_.wake_ups.push_back({waker, tasks_.track_of(on), state.woken_at, tasks_.now});
  }

  void stop(thread_state& on, format::event_head head) {
    end_job_name(on);
    if (head.subject == 0) {  // whichever it was running, for whatever reason
      tasks_.settle(on.task);
      return abandon(on);
    }
    identify(on, head.subject);
    const number task = on.task;
    if (task == nowhere || tasks_[task].id != head.subject) return;
    if (head.kind == event_kind::end) return tasks_.finish(task);
    tasks_.settle(task);
    tasks_.unseat(task);
    task_state& state = tasks_[task];
    state.only_found = false;
    state.next_wait != unknown_cause ? wait_in_queue(state, state.next_wait) : wait_for(state, head.detail);
  }

  void mark_syscall(thread_state& on, bool entering) {
    on.in_syscall = !entering;
    tasks_.settle(on.task);
    on.in_syscall = entering;
    if (!entering && on.without_processor != unknown_cause) on.without_processor = scheduler_wait;
  }

  void change_hands(thread_state& of, format::event_head head) {
    const bool regains = head.kind == event_kind::regain;
    if (!std::exchange(of.heard_of, true)) {
      of.processor = head.detail;
      if (regains) of.without_processor = preempted;
    }
    tasks_.settle(of.task);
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
    const number task = tasks_.with_id(head.subject);
    learn_origin(task, from);
    if (tasks_[task].thread == nullptr) tasks_.set_awaits(task, happened.awaits());
    if (tasks_[task].has_run || tasks_[task].waiting != unknown_cause) return;
    tasks_[task].only_found = true;
    if (head.kind == event_kind::found) return wait_for(tasks_[task], head.detail);
    const format::slot where = happened.slot(2);
    thread_state& on = thread_of(static_cast<std::uint32_t>(where.first), static_cast<std::uint32_t>(where.second));
    if (!std::exchange(on.heard_of, true)) {
      on.processor = head.detail;
      on.in_syscall = (from.second & origin::in_syscall) != 0;
      on.without_processor = (from.second & origin::no_processor) != 0 ? preempted : unknown_cause;
    }
    identify(on, head.subject);
  }

  const recording& trace_;
  const bool for_timeline_;
  ledger result_;
  roster tasks_{result_};
  std::unordered_map<std::uint32_t, thread_state> threads_;
  thread_state* last_thread_ = nullptr;
};

}  // namespace

ledger replay(const recording& trace, bool for_timeline) { return player(trace, for_timeline).play(); }

}  // namespace plait_trace
