#include "scheduler/worker.hpp"

#include <plait/runtime/lowlevel/after_fork.hpp>

#include "memory/large_frames.hpp"
#include "scheduler/thief.hpp"
#include "scheduler/timer_signal.hpp"
#include "task/tasks.hpp"

#include <cstdio>
#include <cstdlib>

namespace plait::detail {
namespace {

std::uint64_t new_epoch() noexcept {
  static constinit std::atomic<std::uint64_t> last{0};
  return last.fetch_add(1, std::memory_order_relaxed) + 1;
}

/// If a task forks, the child's thread belongs to no runtime.
[[gnu::constructor]] void mend_worker_after_fork() {
  lowlevel::after_fork([] {
    if (std::exchange(current.self, nullptr) == nullptr) return;
    current.runtime_id = 0;
    current.task = nullptr;
    current.yield_requested.store(true, std::memory_order_relaxed);  // which leads a task that returns to recover()
  });
}

/// Going on, it would run the parent's tasks a second time, and take their events.
[[noreturn]] void end_forked_worker() noexcept {
  std::ignore = std::fputs("plait: the child of a fork inside a task must end by exec or exit\n", stderr);
  std::abort();
}

}  // namespace

void worker::attach() noexcept {
  holder_.attach(current);
  current.self = this;
  current.call_limit = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) - tuning::call_stack;
  current.runtime_id = shared_.id();
  keep_large_frames(true);
  call_ = {.epoch = new_epoch()};
  accept_timer_signal();  // without preemption too, for profiles
  if (shared_.config().preemption && !holder_.timers().create()) shared_.alert().note_coarse_timer_refused();
  note_thread_start();
}

void worker::detach() noexcept {
  holder_.timers().destroy();
  note_thread_end();
  keep_large_frames(false);
  current.self = nullptr;
  current.runtime_id = 0;
  if (shared_.pool().dismissed()) shared_.events().wake_one();  // the next sleeper does the same
}

void worker::run() noexcept {
  for (simulation* const world = shared_.simulated();;) {
    // The lease is open, so a processor that is there stays, though the monitor may be requesting it.
    const held_processor home = holder_.held();
    if (pinned_to_ != nullptr) [[unlikely]] {
      run_pinned();
    } else if (!home) [[unlikely]] {
      stop_searching();
      shared_.roots().report_if_all_finished();
      drop_large_frames();
      if (!shared_.pool().acquire(holder_)) return;
      picker(shared_, holder_.held()).start();
    } else if (world != nullptr) [[unlikely]] {
      run_simulated(home, *world);
    } else {
      run_next(home);
    }
  }
}

[[gnu::always_inline]] inline void worker::run_next(held_processor home) noexcept {
  const picker queues(shared_, home);
  if (queues.needs_maintenance()) [[unlikely]]
    return maintain(home);
  const runnable task = queues.take();
  if (!task) [[unlikely]]
    return find_work(home);
  if (queues.hold_back(task)) [[unlikely]]
    return;
  if (searching_) [[unlikely]]
    stop_searching();
  home.count_switch();
  execute(task);
}

void worker::maintain(held_processor home) noexcept {
  if (home->index() >= shared_.pool().procs() && shared_.pool().apply(&pool_state::pass_on, holder_)) return;
  const nanos now = monotonic_now();
  if (shared_.alert().saw_computing(now) && shared_.config().preemption) [[unlikely]] {
    const cpu_timers& timers = holder_.timers();
    if (!timers.coarse_is_running() && !start_precise_timer(holder_, shared_)) start_coarse_timer(holder_);
    adjust_tick_period(now);
    home->note_cpu(this_cpu());
  }
  picker(shared_, home).maintain(now);
  find_work(home);
}

void worker::adjust_tick_period(nanos now) noexcept {
  const processor_pool& pool = shared_.pool();
  const nanos time_slice = shared_.config().time_slice;
  const nanos slice = first_slice(time_slice, pool.preempted(), pool.procs());
  const nanos behind = now - holder_.last_processor()->caught_up_at();
  holder_.timers().set_precise_period(tick_period(time_slice, holder_.is_long(), slice, behind));
}

/// Does whatever the processor should do next, unless that is to take a task from its own queues.
void worker::find_work(held_processor home) noexcept {
  const picker queues(shared_, home);
  const pick chosen = queues.choose_again();
  // Give back the count that needs_maintenance() took: choosing a queue is no task switch.
  ++home.state().until_maintenance;
  if (chosen == pick::calls) return make_calls(home);
  if (chosen < pick::calls) return;
  const bool has_work = home->queue().has_work() || shared_.global().has(task_class::ordinary);
  if (!has_work && shared_.events().poller() != nullptr && chosen != pick::search && queues.poll()) return;
  if (!home->queue().has(source::woken) && !has_work) home->note_caught_up(home->round_began());
  if (chosen == pick::background) return run_background(home);
  if (chosen == pick::thread) {
    shared_.pool().apply(&pool_state::pass_on, holder_);
    return;
  }
  home->queue().share();
  if (start_searching() && ((shared_.events().poller() != nullptr && queues.poll()) || thief(shared_, home).search()))
    return;
  sleep();
}

/// Opens the lease again after a stretch in which the monitor or the timer signal could interfere.
inline held_processor worker::end_run() noexcept {
  const held_processor home = holder_.end_run();
  if (home && !current.yield_requested.load(std::memory_order_relaxed) && !holder_.in_marked_call()) [[likely]]
    return home;
  recover();
  return holder_.held();
}

void worker::recover() noexcept {
  if (shared_.is_inherited()) end_forked_worker();
  if (holder_.in_marked_call()) {  // a task has suspended inside a `blocking_region`
    holder_.set_marks(0);
    call_ = {.epoch = new_epoch()};
  }
  note_interruption();
  shared_.pool().apply(&pool_state::end_run, holder_);
  holder_.timers().stop_coarse();
  if (const held_processor home = holder_.held()) picker(shared_, home).start();
}

[[gnu::always_inline]] inline void worker::execute(runnable first, int budget) noexcept {
  current.budget = budget;
  current.submission = first.submission();
  current.awaits_job = false;
  holder_.begin_run(first.submission());

  std::uint64_t finished = 0;
  std::uint32_t switches = 0;
  task_record* task = first.task();
  do {
    current.task = task;
    ++switches;
    finished += run_task(*task) ? 1 : 0;
    task = std::exchange(current.successor, nullptr);
  } while (task != nullptr && --current.budget > 0 && !current.yield_requested.load(std::memory_order_relaxed));
  current.task = nullptr;

  const held_processor home = end_run();
  if (task != nullptr) lowlevel::schedule(*task, true);
  if (finished != 0) shared_.roots().count_finished(home, finished);
  if (!home) return;
  switch_state& state = home.state();
  state.switches += switches;
  state.spawned = 0;
  if (current.budget <= 0) state.until_maintenance = 0;
}

void worker::make_calls(held_processor home) noexcept {
  lowlevel::deferred_call* call = (home->calls().empty() ? shared_.stray_calls() : home->calls()).take();
  if (call == nullptr) return;
  stop_searching();
  home.count_switch();
  const nanos began = monotonic_now();
  const nanos round_age = home->round_age(began);
  holder_.set_making_calls(true);
  add_unshared(current.locks, 1);  // it is not to be stopped with requests in its io_uring
  holder_.begin_run(no_submission);
  shared_.events().poller()->perform(call);
  home = end_run();
  add_unshared(current.locks, -1);
  holder_.set_making_calls(false);

  while (call != nullptr) {
    task_record& task = *std::exchange(call, call->next_call)->task;
    note_ready(task, ready_cause::call_made);
    home ? enqueuer(shared_, home).push_woken(runnable(task)) : shared_.inject(runnable(task), task_class::woken);
  }
  if (!home) return;
  // The calls' time is left out of the round, or a large batch would make the next one small.
  home.begin_round(monotonic_now() - round_age);
  home.state().serving = source::none;
  if (home->queue().size() > 1) shared_.searching().wake_for(home);
}

void worker::run_background(held_processor home) noexcept {
  runnable task{};
  if (shared_.global().take(task_class::background, {&task, 1}).empty()) return;
  stop_searching();
  home.count_switch();
  home.state().chain_source = source::ready;
  home.state().until_maintenance = 0;
  const nanos began = monotonic_now();
  shared_.set_background_due(began + background_pause(never / 9));
  background_task_ = task.task();
  execute(task);
  const nanos now = monotonic_now();
  shared_.set_background_due(now + background_pause(now - began));
}

void worker::run_pinned() noexcept {
  task_record* task = nullptr;
  for (;;) {
    const std::uint32_t seen = holder_.wakeup().read();
    task = pinned_to_->take_pinned();
    if (task != nullptr) break;
    release_processor();
    holder_.wakeup().wait(seen);
  }
  while (!holder_.has_processor()) regain_processor();
  recover();
  holder_.held().count_switch();
  execute(runnable(*task));
}

/// In place of `run_next`: the simulation picks among all the runnable tasks.
void worker::run_simulated(held_processor home, simulation& world) noexcept {
  stop_searching();
  if (shared_.events().poller() != nullptr && world.should_poll()) picker(shared_, home).poll();
  if (!home->calls().empty() || !shared_.stray_calls().empty()) return make_calls(home);
  if (shared_.pool().has_stopped_threads() && shared_.pool().apply(&pool_state::pass_on, holder_)) return;

  world.admit_all(home.queue(), shared_.global());
  task_record* task = world.pick();
  if (task == nullptr) return sleep();
  current.random = static_cast<std::uint32_t>(world.random()) | 1;
  execute(runnable(*task), world.budget());
}

void worker::release_processor() noexcept {
  const nanos now = monotonic_now();
  processor_pool& pool = shared_.pool();
  demand waiting = shared_.queued_demand(*holder_.last_processor(), holder_, now);
  // Threads that only pass the processor to each other would never look at the reactor.
  if (waiting.threads && pool.sleepers() == 0 && shared_.poll_is_due(now, tuning::monitor_interval))
    waiting.woken = true;
  pool.apply(&pool_state::release, holder_, waiting, current.awaits_job);
}

void worker::regain_processor() noexcept {
  if (!shared_.pool().apply(&pool_state::regain_or_stop, holder_)) wait_for_processor();
}

void worker::make_room() noexcept {
  if (!shared_.config().preemption || shared_.simulated() != nullptr || !can_stop()) return;
  if (shared_.pool().apply(&pool_state::make_room, holder_)) wait_for_processor();
  if (shared_.pool().spares() == 0 && !holder_.was_preempted()) yield_cpu();  // to the thread that creates one
}

void worker::stop_computing() noexcept {
  shared_.pool().apply(&pool_state::stop_computing, holder_);
  wait_for_processor();
}

void worker::wait_for_processor() noexcept {
  shared_.pool().wait_for_processor(holder_);
  if (!holder_.has_processor()) start_coarse_timer(holder_);  // it has been let run, and must stop again
}

/// False if there is nobody to take from, or enough are searching already.
bool worker::start_searching() noexcept {
  if (searching_) return true;
  const int searching = shared_.searching().count();
  const int busy = shared_.pool().procs() - shared_.pool().idle() - searching - 1;
  if (busy <= 0 || 2 * searching > busy) return false;
  shared_.searching().add(1);
  return searching_ = true;
}

void worker::stop_searching() noexcept {
  if (!std::exchange(searching_, false)) return;
  shared_.searching().add(-1);
  shared_.searching().wake_if_needed();  // work that was queued meanwhile woke nobody, because of us
}

void worker::sleep() noexcept {
  processor_pool& pool = shared_.pool();
  searchers& searching = shared_.searching();
  const bool is_sleeper = pool.apply(&pool_state::go_idle, holder_);
  if (std::exchange(searching_, false)) searching.add(-1);
  // Its fence is also the other half of that in searchers::wake(): we see the work, or its owner sees us idle.
  shared_.roots().report_if_all_finished();
  const bool missed = searching.has_shared_work() || searching.local_work_is_unwatched();
  if (!is_sleeper && !missed) return;
  if (!missed) drop_large_frames();

  lowlevel::wake_list wakes;
  reactor::poll_result result;
  if (!missed && !pool.dismissed()) result = shared_.events().wait(true, wakes);
  if (pool.dismissed()) return;

  pool.apply(&pool_state::wake_up, holder_, is_sleeper);
  const bool backoff_ended = result.alarm && shared_.handle_alarm(wakes);
  searching_ = missed || backoff_ended || result.wake_up;
  if (searching_ && !result.wake_up) searching.add(1);  // a wake-up is counted by its sender

  const held_processor home = holder_.held();
  if (!home) {
    while (task_record* task = take_woken(shared_, wakes)) shared_.inject(runnable(*task), task_class::woken);
    return;
  }
  if (!missed) shared_.note_poll(home->round_began());
  const picker queues(shared_, home);
  queues.start();
  queues.queue_woken(wakes);
}

}  // namespace plait::detail
