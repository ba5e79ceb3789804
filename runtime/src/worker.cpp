// A worker's loop: choosing the next task, running it, and sleeping when there is none.
#include "worker.hpp"

#include <unistd.h>

#include <plait/runtime/log.hpp>

#include "large_frames.hpp"
#include "scheduler.hpp"
#include "tasks.hpp"
#include "timer_signal.hpp"

namespace plait::detail {
namespace {

constexpr nanos poll_interval = 100 * microsecond;  // of busy workers, while no idle one watches the sockets
constexpr nanos short_task = 200 * microsecond;
constexpr nanos longest_backlog_pause = 20 * millisecond;
constexpr nanos quick_switch = 250;                // tasks as short as this on average are worth shutting the gate for
constexpr nanos theft_memory = 500 * microsecond;  // how long it stays open after a theft
constexpr std::size_t least_intake = 16;  // from the poller and from the global queue, however full the ring is
constexpr nanos fork_patience = 10 * millisecond;  // before the oldest offer is started out of turn

bool is_plain(task_record& task) noexcept {
  return (task.status().load(std::memory_order_relaxed) & status::plain) != 0;
}
bool is_unstarted(task_record& task) noexcept { return is_plain(task) || (task.traits & traits::started) == 0; }

task_record* take_local(processor& home) noexcept {
  const bool alone = home.gate.alone();
  if (task_record* task = home.take_run_next(alone)) {
    home.urgent_next.store(false, std::memory_order_relaxed);
    return task;
  }
  // The ring and the offers take turns, so that neither starves the other.
  if (home.until_chores % 2 == 0) {
    if (task_record* task = home.forks.pop(alone)) return task;
  }
  task_record* task = home.ring.pop(alone);
  if (task == nullptr) return home.forks.pop(alone);
  // Another core may have made the tasks behind it, or have fetched their lines along with those of its own.
  prefetch_to_write(home.ring.peek(11), 64);
  if (alone && home.ring.size() > 4) {
    task_record& later = *home.ring.peek(4);
    if (!is_plain(later)) prefetch_to_write(later.resume.address(), 64);  // get() may be running a plain job elsewhere
  }
  return task;
}

}  // namespace

void worker::run() noexcept {
  set_up_thread(owner.chosen.thread_name.c_str());
  set_kernel_slice(0, 0);  // it has inherited the steward's
  has_been_spare = false;
  clockid_t own_clock{};
  pthread_getcpuclockid(pthread_self(), &own_clock);
  cpu_clock.store(own_clock, std::memory_order_relaxed);
  thread_id.store(gettid(), std::memory_order_relaxed);
  call_hook(owner.chosen.on_thread_start);
  context = &current;
  current.self = this;
  if (owner.chosen.preemption) create_timer_signal(*this);
  note_thread_start();
  depth.store(scheduling, std::memory_order_relaxed);
  owner.crew.note_arrival();

  for (simulation* const world = owner.chosen.simulated.get();;) {
    if (pin != nullptr) [[unlikely]] {
      execute(next_pinned_task());
      continue;
    }
    // The bracket is open, so a processor that is there stays, though the monitor may be asking for it.
    if (!has_processor()) [[unlikely]] {
      stop_searching();
      owner.report_if_idle();
      drop_large_frames();
      if (!owner.hands.acquire(*this)) {
        if (owner.hands.dismissed() || owner.crew.may_retire()) break;
        continue;
      }
    }
    if (world != nullptr) [[unlikely]] {
      simulate(*last_processor(), *world);
    } else if (task_record* task = next_task(*last_processor())) {
      execute(*task);
    }
  }

  destroy_timer_signal(*this);
  note_thread_end();
  current.self = nullptr;
  if (owner.hands.dismissed()) owner.room.ring_bell();
  call_hook(owner.chosen.on_thread_stop);
  owner.crew.note_departure(*this);
}

void worker::call_hook(const std::function<void()>& hook) noexcept {
  try {
    if (hook) hook();
  } catch (...) {
    lowlevel::log_current_exception("in a thread hook");
  }
}

/// Opens the bracket again after a stretch in which the monitor could interfere.
inline processor* worker::come_back() noexcept {
  processor* home = enter(scheduling);
  if (home == nullptr || current.interrupted.load(std::memory_order_relaxed)) [[unlikely]] {
    owner.hands.recover(*this);
    home = has_processor() ? last_processor() : nullptr;
  }
  return home;
}

void worker::execute(task_record& first, int budget) noexcept {
  current.budget = budget;
  site.store(site_of(first), std::memory_order_relaxed);
  leave(scheduling);

  std::uint64_t finished = 0;
  std::uint32_t switches = 0;
  task_record* task = &first;
  do {
    current.task = task;
    ++switches;
    finished += run_task(*task) ? 1 : 0;
    task = std::exchange(current.successor, nullptr);
  } while (task != nullptr && --current.budget > 0 && !current.interrupted.load(std::memory_order_relaxed));
  current.task = nullptr;

  processor* home = come_back();
  if (task != nullptr) lowlevel::schedule(*task, true);
  if (finished != 0) owner.count_finished(home, finished);
  if (home == nullptr) return;
  home->switches += switches;
  home->spawn_streak = 0;
  if (current.budget <= 0) home->until_chores = 0;
}

inline task_record* worker::next_task(processor& home) noexcept {
  task_record* task = nullptr;
  if (--home.until_chores <= 0 || home.nudged.load(std::memory_order_relaxed)) [[unlikely]] {
    if (owner.hands.retire_if_surplus(*this, home)) return nullptr;
    if (thefts_.pays_after != 0 && current.clashes != 0 && retreat(home)) return nullptr;
    task = do_chores(home);
    if (task != nullptr && home.has_tasks()) owner.notify(home);
    if (task == nullptr && (!home.calls.empty() || !owner.stray_calls.empty())) {
      perform(home.calls.empty() ? owner.stray_calls : home.calls);
      return nullptr;
    }
  }
  if (task == nullptr) [[likely]] {
    const bool contested = owner.hands.contested();
    // The side of the tasks may overrun until the next chores, which spares reading the clock at each switch.
    if (contested &&
        (home.until_chores == processor::chore_interval || home.lent_at.load(std::memory_order_relaxed) != 0) &&
        owner.hands.lend(*this, home, false)) [[unlikely]]
      return nullptr;
    task = take_local(home);
    if (task == nullptr) {
      task = find_task(home);
      if (task == nullptr) return nullptr;
    } else if (contested && is_unstarted(*task) && owner.hands.is_heavy(site_of(*task))) [[unlikely]] {
      owner.backlog.push(task);
      owner.notify(home);
      return nullptr;
    }
  }
  if (searching_) [[unlikely]]
    stop_searching();
  add_unshared(home.tick, 1);
  return task;
}

/// Sees to all that full queues would starve. Gives a task that must run now, or null.
task_record* worker::do_chores(processor& home) noexcept {
  const nanos now = monotonic_now();
  home.slow = home.nudged.load(std::memory_order_relaxed);
  home.nudged.store(false, std::memory_order_relaxed);
  home.until_chores = processor::chore_interval;
  const nanos round = now - std::exchange(home.last_chores, now);
  if (round < std::exchange(home.switches, 0) * quick_switch &&
      now - home.last_theft.load(std::memory_order_relaxed) > theft_memory && home.gate.try_shut()) {
    owner.wake_searcher();
  }
  const bool follows_backlog = backlog_taken_at_ != 0;
  if (follows_backlog) pace_backlog(home, now);
  // Left alone, the mark would seem to lie ahead again once the ring's positions wrapped round.
  if (!home.has_urgent_tasks()) home.urgent_until.store(home.ring.head(), std::memory_order_relaxed);
  if (owner.hands.contested() && owner.backlog.empty()) owner.hands.forget_heavy_sites();

  lowlevel::wake_list wakes;
  home.timers.expire(now, wakes);
  // The last is a bell that was rung for a processor which has since been taken without it.
  const bool may_have_events =
      owner.room.poller() != nullptr || owner.room.alarm_time() <= now || (home.slow && owner.searching() > 0);
  if (may_have_events && (home.slow || now - owner.last_poll.load(std::memory_order_relaxed) >=
                                           poll_interval / owner.room.socket_sets())) {
    owner.last_poll.store(now, std::memory_order_relaxed);
    // What does not fit stays with the kernel, which keeps it in order. In the global queue, later events would pass
    // it.
    poll(wakes, std::max(home.room_below(task_ring::half), least_intake));
  }

  // Tasks that keep waking each other share one slice, which ends here.
  if (take_global(home) || !home.ring.empty()) {
    if (task_record* favoured = home.take_run_next(home.gate.alone())) owner.push(home, *favoured);
    if (home.has_tasks_to_spare()) owner.notify(home);
  }
  const bool woke = queue_woken(&home, wakes);

  if (home.forks.empty() || home.forks.top() != home.oldest_fork) {
    home.oldest_fork = home.forks.empty() ? -1 : home.forks.top();
    home.oldest_fork_seen = now;
  } else if (now - home.oldest_fork_seen >= fork_patience * (1 + home.forks.size() / 8)) {
    return home.forks.steal();
  }
  if (follows_backlog || owner.backlog.empty()) return nullptr;
  // Its task may be long, so what has just woken goes first; but a busy server wakes something every time.
  nanos put_off = woke ? longest_backlog_pause : 0;
  // Tasks that are preempted again and again would keep it shut for ever.
  if (!owner.hands.backlog_is_open()) put_off += owner.hands.patience();
  return now >= owner.backlog_due.load(std::memory_order_relaxed) + put_off ? take_backlog(home) : nullptr;
}

task_record* worker::take_backlog(processor& home) noexcept {
  task_record* task = owner.backlog.pop();
  admitted = task;
  if (task == nullptr) return nullptr;
  backlog_taken_at_ = monotonic_now();
  owner.backlog_due.store(backlog_taken_at_ + longest_backlog_pause, std::memory_order_relaxed);
  home.until_chores = 0;
  return task;
}

/// While other work abounds, the backlog gets a tenth of the time. But a task that was put there for its spawn site
/// alone, and proved short, lets the next one follow at once.
void worker::pace_backlog(processor& home, nanos now) noexcept {
  const nanos took = now - std::exchange(backlog_taken_at_, 0);
  const bool misjudged = std::exchange(admitted, nullptr) != nullptr && took < short_task &&
                         owner.hands.is_heavy(site.load(std::memory_order_relaxed));
  owner.backlog_due.store(misjudged ? 0 : now + std::clamp(9 * took, millisecond, longest_backlog_pause),
                          std::memory_order_relaxed);
  if (misjudged) home.until_chores = 2;
}

/// Gives only a task of the backlog. Other work that it finds goes to the processor's queues.
task_record* worker::find_task(processor& home) noexcept {
  if (!home.calls.empty() || !owner.stray_calls.empty()) {
    perform(home.calls.empty() ? owner.stray_calls : home.calls);
    return nullptr;
  }
  if (take_global(home)) return nullptr;
  if (!owner.backlog.empty() && owner.hands.backlog_is_open()) return take_backlog(home);
  if (owner.hands.threads_in_line()) {
    lowlevel::wake_list wakes;
    poll(wakes);
    if (!queue_woken(&home, wakes)) owner.hands.lend(*this, home, true);
    return nullptr;
  }
  home.gate.open();
  if (!search(home)) sleep(home);
  return nullptr;
}

bool worker::take_global(processor& home) noexcept {
  shared_queue* lane = owner.global.next_lane(home.lane);
  if (lane == nullptr) return false;
  std::array<task_record*, processor::batch_size> tasks;
  const std::size_t fair = lane->size() * owner.global.lanes().size() / static_cast<std::size_t>(owner.procs());
  const std::size_t share = (home.slow ? home.ring.size() / 4 : fair) + 1;
  const std::size_t count = lane->pop(
      std::span(tasks).first(std::min(share, std::max(home.room_below(processor::batch_size), least_intake))));
  for (task_record* task : std::span(tasks).first(count)) owner.push(home, *task);
  for (task_record* task : std::span(tasks).first(std::min<std::size_t>(count, 8))) prefetch_to_write(task);
  if (owner.global_is_urgent.load(std::memory_order_relaxed)) {
    home.urgent_until.store(home.ring.tail(), std::memory_order_relaxed);
    if (owner.global.empty()) owner.global_is_urgent.store(false, std::memory_order_relaxed);
  }
  if (count > 1) owner.notify(home);
  fed_from_outside_ = count > 1;
  return count > 0;
}

void worker::perform(call_batch& calls) noexcept {
  lowlevel::deferred_call* call = calls.take();
  if (call == nullptr) return;
  stop_searching();
  add_unshared(last_processor()->tick, 1);
  performing.store(true, std::memory_order_relaxed);
  add_unshared(current.locks, 1);  // it is not to be stopped with requests in its ring
  leave(scheduling);
  owner.room.poller()->perform(call);
  processor* home = come_back();
  add_unshared(current.locks, -1);
  performing.store(false, std::memory_order_relaxed);

  queue_urgent(home, [&] {
    task_record* task = call == nullptr ? nullptr : std::exchange(call, call->next_call)->task;
    if (task != nullptr) note_ready(*task, ready_cause::call_made);
    return task;
  });
}

/// Queues what timers and sockets have woken. The first task goes ahead of the ring. False if there was none.
template <class Source>
bool worker::queue_urgent(processor* home, Source next) noexcept {
  task_record* task = next();
  if (task == nullptr) return false;
  const bool contested = owner.hands.contested();
  bool shared = false;
  for (bool first = true; task != nullptr; task = next()) {
    // Each task of a heavy site may have to be preempted, so the others pass them.
    if (home == nullptr || (contested && owner.hands.is_heavy(site_of(*task)))) [[unlikely]] {
      if (!std::exchange(shared, true)) owner.global_is_urgent.store(true, std::memory_order_relaxed);
      owner.global.push(task);
    } else if (std::exchange(first, false)) {
      owner.push_next(*home, *task);
      home->urgent_next.store(true, std::memory_order_relaxed);
    } else {
      owner.push(*home, *task);
      home->urgent_until.store(home->ring.tail(), std::memory_order_relaxed);
    }
  }
  if (shared) {
    owner.wake_searcher();
  } else if (!home->ring.empty()) {
    owner.notify(*home);
  }
  return true;
}

bool worker::queue_woken(processor* home, lowlevel::wake_list& wakes) noexcept {
  return queue_urgent(home, [&] {
    task_record* task = wakes.pop();
    // A socket may be in the epoll sets of several runtimes, and the first to hear of it wakes whoever waits.
    for (; task != nullptr && task->runtime_id().load(std::memory_order_relaxed) != runtime_id; task = wakes.pop())
      lowlevel::schedule(*task, false);
    if (task != nullptr) note_ready(*task);
    return task;
  });
}

/// Collects events without blocking, unless a sleeper is there to get them.
void worker::poll(lowlevel::wake_list& wakes, std::size_t most) noexcept {
  if (owner.hands.sleepers() > 0) return;
  const waiting_room::news heard = owner.room.wait(false, most, wakes);
  if (heard.alarm) owner.expire_timers(wakes);
  if (heard.bell) {
    // It was meant for a sleeper that has not arrived yet.
    owner.add_searchers(-1);
    owner.wake_searcher();
  }
}

void worker::sleep(processor& home) noexcept {
  const bool sleeper = owner.hands.go_idle(*this, home);
  const bool was_searching = std::exchange(searching_, false);
  if (was_searching) owner.add_searchers(-1);
  // Its fence is also the other half of that in wake_searcher(): we see the work, or its owner sees us idle.
  owner.report_if_idle();
  const bool missed = owner.has_shared_work() || (owner.searching() == 0 && owner.needs_searcher());
  if (!sleeper && !missed) return;
  if (!missed) drop_large_frames();

  lowlevel::wake_list wakes;
  waiting_room::news heard;
  if (!missed && !owner.hands.dismissed()) heard = owner.room.wait(true, task_ring::half, wakes);
  if (owner.hands.dismissed()) return;

  processor* taken = owner.hands.wake_up(*this, sleeper);
  if (missed) owner.add_searchers(1);
  searching_ = missed || heard.bell;
  if (heard.alarm) owner.expire_timers(wakes);
  queue_woken(taken, wakes);
}

void worker::stop_searching() noexcept {
  if (!std::exchange(searching_, false)) return;
  owner.add_searchers(-1);
  full_fence();
  // Work that was queued meanwhile woke nobody, because of us.
  if (owner.searching() == 0 && owner.hands.idle() > 0 && (owner.has_shared_work() || owner.needs_searcher())) {
    owner.wake_searcher();
  }
}

}  // namespace plait::detail
