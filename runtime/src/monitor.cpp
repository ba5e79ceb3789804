#include "monitor.hpp"

#include <unistd.h>

#include "scheduler.hpp"
#include "slabs.hpp"
#include "timer_signal.hpp"

#include <algorithm>

namespace plait::detail {
namespace {

constexpr nanos usual_interval = monitor_alarm::interval;
constexpr nanos wary_interval = 250 * microsecond;  // while tasks have lately been preempted
constexpr nanos quick_interval = 40 * microsecond;  // to confirm that a thread is blocked
constexpr nanos memory_span = 50 * millisecond;     // how long "lately" is

constexpr nanos urgent_slice = 400 * microsecond;  // what a task may run while a timer or socket waits
constexpr nanos ordinary_slice = 2 * millisecond;  // and while other tasks are queued
constexpr nanos brisk_task = 25 * microsecond;
constexpr nanos time_to_answer = 100 * microsecond;
constexpr int debt_per_processor = 32;

}  // namespace

monitor::monitor(scheduler& owner) : owner_(owner), sightings_(max_procs) { suspects_.reserve(max_procs); }

void monitor::start() {
  thread_ = start_service_thread([](void* self) { static_cast<monitor*>(self)->run(); }, this);
}

void monitor::stop() noexcept {
  stopping_.store(true, std::memory_order_seq_cst);
  alarm.ring();
  if (thread_.joinable()) thread_.join();
}

void monitor::sleep(nanos span) const noexcept {
  std::uint64_t expirations = 0;
  if (await_readable(alarm.fd(), -1, span)) std::ignore = read(alarm.fd(), &expirations, sizeof expirations);
}

void monitor::run() noexcept {
  set_up_thread("plait-monitor");
  set_kernel_slice(0, service_slice);
  nanos last_tidied = monotonic_now();
  for (bool events = false; !stopping_.load(std::memory_order_seq_cst);) {
    round state{.now = monotonic_now(), .events_known = events, .events = events};
    state.next = state.now + usual_interval;
    look(state);
    if (state.now - last_tidied >= second) {
      last_tidied = state.now;
      owner_.crew.tidy_up(0);
    }

    events = false;
    const nanos span = rest_after(state);
    if (owner_.hands.idle() >= owner_.procs() && owner_.hands.monitor_may_sleep()) {
      if (slabs_need_trimming()) owner_.crew.tidy_up(second / 2);
      owner_.watch.deadlock.suspect();
      sleep(never);
      owner_.hands.note_monitor_awake();
    } else if (state.watch_events) {
      events = owner_.room.has_events(span, alarm.fd());
    } else {
      sleep(span);
    }
  }
}

nanos monitor::rest_after(const round& state) const noexcept {
  const nanos now = monotonic_now();
  const nanos wanted = std::max(state.next - now, quick_interval / 2);
  if (now - last_preempted_ >= memory_span) return wanted;
  // Beside computing threads, the kernel keeps one that has had more than its share waiting for up to a whole tick. So
  // rest for several times as long as the look took, and never look just before the alarm would make us look again.
  const nanos span = std::max(wanted, std::clamp(4 * (now - state.now), time_to_answer, wary_interval));
  const nanos until_alarm = owner_.room.alarm_time() - now;
  return state.watch_events && until_alarm > span && until_alarm < span + wary_interval ? until_alarm + wary_interval
                                                                                        : span;
}

void monitor::look(round& state) noexcept {
  handoff& hands = owner_.hands;
  hands.let_debt_age(state.now);
  if (owner_.chosen.preemption && hands.threads_in_line() && state.now - 2 * millisecond > owner_.crew.creating_since())
    hands.release_stopped_threads();

  // A processor is healthy if it switches as often as this, which is by the rate: one early look must not beget others.
  const nanos since_last_look = std::min(state.now - std::exchange(last_look_, state.now), usual_interval);
  const auto enough_switches = static_cast<std::uint32_t>(std::max<nanos>(since_last_look / brisk_task, 4));
  suspects_.clear();
  for (processor* each : owner_.processors()) {
    const worker* holder = each->holder.load(std::memory_order_acquire);
    if (holder == nullptr) continue;
    sighting& seen = sightings_[static_cast<std::size_t>(each->index)];
    const std::uint32_t tick = each->tick.load(std::memory_order_relaxed);
    const std::uint32_t switches = tick - seen.tick;
    const bool between_tasks = holder->depth.load(std::memory_order_relaxed) >= worker::scheduling;
    const bool preempted = holder->preempted.load(std::memory_order_relaxed);
    state.any_between_tasks = state.any_between_tasks || between_tasks;
    if (switches != 0 || between_tasks) {
      seen = {.tick = tick, .since = state.now, .timed = seen.timed, .timed_at = seen.timed_at, .cpu = seen.cpu};
      state.any_moving = state.any_moving || !preempted;
    }
    if (switches >= enough_switches && !preempted) continue;
    each->nudged.store(true, std::memory_order_relaxed);
    if (!between_tasks) suspects_.emplace_back(each, switches == 0);
  }

  if (state.now - last_preempted_ < memory_span && (state.any_moving || hands.idle() > 0))
    state.look_again_by(state.now + wary_interval);
  if (state.now - last_blocked_ < millisecond) state.look_again_by(state.now + quick_interval);
  for (const auto& [subject, stuck] : suspects_) {
    if (worker* holder = subject->holder.load(std::memory_order_acquire))
      examine(*subject, *holder, sightings_[static_cast<std::size_t>(subject->index)], stuck, state);
  }
}

monitor::demand monitor::local_demand(const processor& subject) const noexcept {
  const bool next = subject.run_next.load(std::memory_order_relaxed) != nullptr;
  if (!subject.calls.empty() || (next && subject.urgent_next.load(std::memory_order_relaxed)) ||
      (!subject.ring.empty() && subject.has_urgent_tasks())) {
    return demand::urgent;
  }
  if (subject.has_tasks()) return demand::queued;
  return subject.forks.empty() ? demand::none : demand::backlog;
}

monitor::demand monitor::shared_demand(round& state) const noexcept {
  if (owner_.hands.sleepers() == 0) {
    if (!std::exchange(state.events_known, true)) state.events = owner_.room.has_events();
    if (state.events) return demand::urgent;
  }
  if (!owner_.stray_calls.empty()) return demand::urgent;
  if (!owner_.global.empty())
    return owner_.global_is_urgent.load(std::memory_order_relaxed) ? demand::urgent : demand::queued;
  return owner_.backlog.empty() ? demand::none : demand::backlog;
}

std::pair<nanos, handoff::cause> monitor::verdict(const processor& subject, const worker& holder, const sighting& seen,
                                                  demand waiting, nanos now) const noexcept {
  using enum handoff::cause;
  const handoff& hands = owner_.hands;
  std::pair<nanos, handoff::cause> earliest{never, rotation};
  const auto consider = [&](nanos when, handoff::cause why) { earliest = std::min(earliest, {when, why}); };

  if (holder.preempted.load(std::memory_order_relaxed)) {
    // It has a thread of its own already, so taking its processor costs none. It keeps it about as long as tasks had
    // it.
    const nanos lent_at = subject.lent_at.load(std::memory_order_relaxed);
    const nanos tasks_had = lent_at - subject.reclaimed_at.load(std::memory_order_relaxed);
    if (waiting == demand::urgent) consider(lent_at + std::clamp<nanos>(tasks_had, 0, urgent_slice), hurry);
    if (waiting == demand::queued || (waiting == demand::backlog && hands.debt() == 0))
      consider(lent_at + handoff::share_of_threads, hurry);
    if (hands.threads_in_line()) consider(seen.since + 2 * handoff::turn, rotation);  // the signal did not come
    return earliest;
  }

  // A task that the kernel keeps waiting is no long one, and another thread would fare no better.
  const nanos began = now - std::max(seen.ran, (now - seen.since) / (waiting == demand::urgent ? 2 : 4));
  if (hands.debt() < debt_per_processor * owner_.procs()) {
    if (waiting == demand::urgent) consider(began + (has_record(holder) ? time_to_answer : urgent_slice), hurry);
    if (waiting == demand::queued) consider(began + ordinary_slice, hurry);
  }
  if (waiting != demand::none) consider(began + hands.patience(), patience);
  if (hands.threads_in_line()) consider(began + handoff::turn, rotation);
  if (holder.performing.load(std::memory_order_relaxed))
    earliest.first = std::max(earliest.first, began + handoff::turn);
  return earliest;
}

void monitor::examine(processor& subject, worker& holder, sighting& seen, bool stuck, round& state) noexcept {
  const handoff& hands = owner_.hands;
  const bool preempted = holder.preempted.load(std::memory_order_relaxed);
  const bool tied_up = stuck || preempted;

  // A worker that is idle or searching takes any work that waits. A bell that nobody is left to hear does not.
  const bool relieved = hands.idle() > 0 ? hands.sleepers() > 0 : owner_.searching() > 0 && state.any_between_tasks;
  demand local = demand::none;
  demand shared = demand::none;
  if (!relieved) {
    local = local_demand(subject);
    shared = shared_demand(state);
    state.watch_events = state.watch_events || (tied_up && !state.events && hands.sleepers() == 0);
    if (stuck && owner_.chosen.preemption) owner_.crew.want_spares(preempted ? 2 : 1);
  }
  if (subject.index >= owner_.procs()) local = demand::urgent;
  const bool wanted = local != demand::none || shared != demand::none || hands.threads_in_line();
  if (!wanted && !stuck) return;

  // Even an unwanted processor is taken from a sleeping thread in the end, so that the monitor can sleep too.
  const bool sluggish = time_thread(holder, seen, stuck, state.now);
  if ((wanted || state.now - seen.since >= handoff::turn) && is_blocked(holder, stuck, sluggish, state))
    return retake(subject, seen, handoff::cause::blocked, state);

  if (state.any_moving && shared == demand::urgent) state.look_again_by(state.now + time_to_answer);
  const demand waiting = state.any_moving && tied_up ? local : std::max(local, shared);
  const auto [due, why] = verdict(subject, holder, seen, waiting, state.now);
  if (due > state.now) return state.look_again_by(due);
  // With no thread to take over, asking is the only way.
  const bool unasked = waiting == demand::urgent && has_record(holder) && hands.spares() > 0;
  if (preempted || unasked || has_ignored_request(subject, seen, state)) preempt(subject, seen, due, why, state);
}

bool monitor::has_record(const worker& holder) const noexcept {
  return owner_.hands.is_heavy(holder.site.load(std::memory_order_relaxed));
}

bool monitor::time_thread(const worker& holder, sighting& seen, bool stuck, nanos now) noexcept {
  const nanos cpu = read_clock(holder.cpu_clock.load(std::memory_order_relaxed));
  const bool timed_before = std::exchange(seen.timed, &holder) == &holder;
  const nanos used = cpu - std::exchange(seen.cpu, cpu);
  const nanos elapsed = now - std::exchange(seen.timed_at, now);
  if (stuck && timed_before) seen.ran += std::min(used, now - seen.since - seen.ran);
  return !timed_before || used < elapsed / 2;
}

bool monitor::is_blocked(const worker& holder, bool stuck, bool sluggish, round& state) const noexcept {
  const bool marked = holder.syscall_depth.load(std::memory_order_relaxed) > 0;
  if (!marked && !(sluggish && owner_.chosen.preemption)) return false;
  if (stuck) return marked || thread_is_asleep(holder.thread_id.load(std::memory_order_relaxed));
  // Among computing threads, a sluggish one is usually just short of a CPU.
  if (marked || state.now - last_preempted_ >= memory_span || state.now - last_blocked_ < memory_span)
    state.look_again_by(state.now + quick_interval);
  return false;
}

bool monitor::has_ignored_request(processor& subject, sighting& seen, round& state) noexcept {
  if (seen.asked_at == 0) {
    seen.asked_at = state.now;
    owner_.hands.ask(subject, seen.tick);
  }
  if (state.now >= seen.asked_at + time_to_answer) return true;
  state.look_again_by(seen.asked_at + time_to_answer);
  return false;
}

void monitor::preempt(processor& subject, sighting& seen, nanos due, handoff::cause why, round& state) noexcept {
  if (!owner_.chosen.preemption) return;
  if (why != handoff::cause::rotation && subject.index < owner_.procs() && owner_.hands.spares() == 0) {
    owner_.crew.need_thread();
    if (owner_.crew.creating_since() != never || state.now - due < millisecond)
      state.look_again_by(state.now + time_to_answer);
    // No thread may be coming, and those in line must still have their turns.
    if (!owner_.hands.threads_in_line() || state.now - seen.since < 2 * handoff::turn) return;
    why = handoff::cause::rotation;
  }
  retake(subject, seen, why, state);
}

void monitor::retake(processor& subject, sighting& seen, handoff::cause why, round& state) noexcept {
  if (!owner_.hands.retake(subject, seen.tick, why)) {
    if (++seen.refusals % 32 == 0 && owner_.chosen.preemption) owner_.hands.release_stopped_threads();
    state.look_again_by(state.now + quick_interval);
    return;
  }
  if (why == handoff::cause::blocked) {
    blocked_streak_ = state.now - last_blocked_ < 2 * millisecond ? blocked_streak_ + 1 : 0;
    last_blocked_ = state.now;
    owner_.crew.want_spares(std::min(1 + blocked_streak_ / 4, 4));
    state.look_again_by(state.now + quick_interval);
  } else {
    last_preempted_ = state.now;
    owner_.crew.jog_until(state.now + memory_span);
    state.look_again_by(state.now + wary_interval);
    state.any_moving = state.any_moving || why != handoff::cause::rotation;
  }
}

}  // namespace plait::detail
