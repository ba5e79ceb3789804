#include "monitor/monitor.hpp"

#include <unistd.h>

#include "monitor/self_preemption.hpp"
#include "os/threads.hpp"
#include "probes/probes.hpp"
#include "scheduler/timer_signal.hpp"

namespace plait::detail {

using tuning::monitor_interval;
using tuning::quick_monitor_interval;

monitor::monitor(scheduler& shared, const worker_threads& threads, job_thread& upkeep, std::function<void()> on_idle)
    : shared_(shared), threads_(threads), upkeep_(upkeep), on_idle_(std::move(on_idle)) {
  samples_.reserve(max_procs);
}

void monitor::start() {
  thread_ = start_service_thread("plait-monitor", [this] { run(); });
}

void monitor::stop() noexcept {
  stopping_.store(true, std::memory_order_seq_cst);
  set_timer(shared_.pool().monitor_alarm_fd(), 0);
  if (thread_.joinable()) thread_.join();
}

void monitor::sleep(nanos duration) const noexcept {
  const int alarm = shared_.pool().monitor_alarm_fd();
  std::uint64_t expirations = 0;
  if (await_readable(alarm, -1, duration)) std::ignore = read(alarm, &expirations, sizeof expirations);
}

nanos monitor::interval(nanos now) const noexcept {
  return shared_.alert().saw_blocking(now) ? quick_monitor_interval : monitor_interval;
}

void monitor::pace() noexcept {
  if (shared_.alert().needs_coarse_timers(monotonic_now())) pacer_.request(tuning::pacer_period);
}

bool monitor::try_sleep_until_needed(nanos now) noexcept {
  processor_pool& pool = shared_.pool();
  const alertness& alert = shared_.alert();
  if (pool.idle() < pool.procs() || alert.saw_delay(now) || alert.saw_blocking(now)) return false;
  if (!pool.apply(&pool_state::monitor_may_sleep)) return false;
  on_idle_();
  note_monitor_absence();
  sleep(never);
  pool.apply([](pool_state& state) { state.alarm().note_waking(); });
  return true;
}

void monitor::run() noexcept {
  wake_promptly();
  processor_pool& pool = shared_.pool();
  nanos last_upkeep = monotonic_now();
  for (bool events = false; !stopping_.load(std::memory_order_seq_cst);) {
    note_monitor_look();
    look present{.now = monotonic_now()};
    present.next = present.now + interval(present.now);
    if (std::exchange(events, false)) present.events = true;

    // Creating a thread takes locks that a stopped thread may hold.
    if (pool.has_stopped_threads() && present.now - 2 * monitor_interval > threads_.creating_since() &&
        shared_.config().preemption)
      pool.let_stopped_threads_run();
    if (shared_.global().any_is_closed()) {
      shared_.global().admit_overdue(present.now, pool.idle() >= pool.procs());
      shared_.searching().wake_if_needed();
    }
    const auto processors = pool.processors();
    samples_.resize(processors.size());
    for (std::size_t i = 0; i < processors.size(); ++i) examine(*processors[i], samples_[i], present);
    const bool needs_pacer = shared_.alert().needs_coarse_timers(present.now);
    if (needs_pacer) pacer_.request(tuning::pacer_period);
    if (present.now - last_upkeep >= second || (needs_pacer && !std::exchange(wants_pacer_, true))) {
      last_upkeep = present.now;
      upkeep_.request(0);
    }

    if (try_sleep_until_needed(present.now)) continue;
    const nanos rest = std::max(present.next - monotonic_now(), quick_monitor_interval / 4);
    if (present.watch_events && present.events != true) {
      events = shared_.events().has_events(rest, pool.monitor_alarm_fd());
    } else {
      sleep(rest);
    }
  }
  note_monitor_absence();
}

void monitor::take_sample(const processor& subject, holder& thread, sample& seen, nanos now) noexcept {
  const std::uint32_t switch_count = subject.switch_count();
  const nanos cpu_time = thread.cpu_time();
  if (seen.thread != &thread || seen.switch_count != switch_count) {
    seen = {.thread = &thread, .switch_count = switch_count, .first_seen = now, .last_seen = now, .cpu_time = cpu_time};
    return;
  }
  const nanos used = cpu_time - std::exchange(seen.cpu_time, cpu_time);
  seen.ran += used;
  seen.yields.note(used);
  seen.is_new = false;
  seen.sluggish = 2 * used < now - std::exchange(seen.last_seen, now);
}

void monitor::examine(processor& subject, sample& seen, look& present) noexcept {
  holder* const thread = subject.present_holder();
  if (thread == nullptr || thread->is_between_tasks()) return;
  const bool is_alert = interval(present.now) < monitor_interval || thread->in_marked_call();
  const nanos age = subject.round_age(present.now);
  if (age < (is_alert ? tuning::maintenance_period : tuning::default_time_slice)) return;
  subject.request_maintenance();

  take_sample(subject, *thread, seen, present.now);
  const auto has_events = [&] {
    if (!present.events) present.events = shared_.events().has_events();
    return *present.events;
  };
  const demand waiting = demand_for(shared_, subject, *thread, present.now, has_events);
  // The kernel may have queued the sleeper that these events have woken behind this thread. Its timer will make way.
  if (!seen.sluggish && shared_.pool().sleepers() > 0 && shared_.alert().has_precise_timers() &&
      !thread->timers().precise_is_running() && has_events())
    leave_to_timer(seen, action::preempt_for_tasks, true, present.now);
  if (handle_blocked(subject, seen, waiting, present)) return;
  if (!thread->in_marked_call()) handle_computing(subject, seen, waiting, present);
  if (shared_.pool().sleepers() == 0 && !seen.is_new && !thread->timers().precise_is_running())
    present.watch_events = true;
}

bool monitor::handle_blocked(processor& subject, sample& seen, demand waiting, look& present) noexcept {
  holder& thread = *seen.thread;
  alertness& alert = shared_.alert();
  blocked_task task{.marked = thread.in_marked_call(),
                    .seen_before = std::exchange(seen.blocked, false) && seen.sluggish,
                    .blocking_is_common = alert.saw_blocking(present.now),
                    .age = present.now - seen.first_seen,
                    .waiting = waiting};
  // Asking the kernel takes some microseconds, so it is done only if the answer matters.
  if (decide(task) == remedy::none || !(task.marked || shared_.config().preemption)) return false;
  const bool asleep = seen.sluggish && (seen.yields.keeps_yielding() || thread_is_asleep(thread.thread_id()));
  if (!asleep && task.marked && seen.is_new) present.again_in(quick_monitor_interval);
  if (!asleep && (!task.marked || seen.is_new)) return false;
  if (asleep && task.marked) alert.set_slow(thread.call_site(), true);
  task.waits_for_lock = !task.marked && (waiting.threads || is_submission(thread.submission())) &&
                        thread_waits_for_lock(thread.thread_id());
  seen.blocked = true;

  const remedy chosen = decide(task);
  if (chosen == remedy::run_stopped_threads) shared_.pool().let_stopped_threads_run();
  if (chosen == remedy::retake) {
    if (!task.marked && (waiting.any() || task.age < monitor_interval)) alert.note_blocking(present.now);
    note_attempt(shared_.pool().apply(&pool_state::retake, subject, seen.switch_count, task), seen, present);
  }
  present.again_in(quick_monitor_interval);
  return true;
}

bool monitor::leave_to_timer(sample& seen, action what, bool for_woken, nanos now) noexcept {
  holder& thread = *seen.thread;
  if (for_woken) shared_.alert().note_computing(now);
  seen.due_at = std::min(seen.due_at, seen.ran);
  // The precise timer is silent while the thread is in the kernel, and both are while it blocks the signal.
  const nanos late = seen.ran - seen.due_at;
  if (shared_.alert().saw_computing(now) && start_precise_timer(thread, shared_))
    return late < 2 * thread.timers().precise_period() + monitor_interval;
  if (what == action::preempt_for_tasks) return false;
  start_coarse_timer(thread);
  return late < tuning::longest_kernel_tick;
}

void monitor::handle_computing(processor& subject, sample& seen, demand waiting, look& present) noexcept {
  // Without precise timers the next look may be a kernel tick away, so it does not wait for a second one.
  const bool in_haste = shared_.alert().needs_coarse_timers(present.now);
  if (in_haste && seen.is_new) seen.ran = presumed_run(subject.round_age(present.now), shared_.config().time_slice);
  // A batch of socket calls cannot be stopped, and soon ends.
  const nanos ran = seen.ran - (seen.thread->is_making_calls() ? tuning::longest_kernel_tick : 0);
  const verdict result =
      judge(shared_, subject, {.now = present.now, .waiting = waiting, .ran = ran, .need_not_ask = in_haste});
  const bool preemption = shared_.config().preemption;
  const bool preempts = result.what == action::preempt_for_tasks || result.what == action::preempt_for_thread;
  if (!in_haste && !seen.thread->timers().precise_is_running()) present.again_in(result.decide_again_in);
  const bool delays_woken = waiting.woken && ran >= shared_.config().time_slice / 2;
  if (!preempts) seen.due_at = never;
  if (result.what == action::none ||
      (preempts && (!preemption || leave_to_timer(seen, result.what, delays_woken, present.now))))
    return;

  holder* const loser =
      shared_.pool().apply(&pool_state::interrupt, subject, seen.switch_count, result.what, ran, nullptr);
  if (preempts) return note_attempt(loser, seen, present);
  if (delays_woken && preemption) leave_to_timer(seen, action::preempt_for_tasks, true, present.now);
}

void monitor::note_attempt(holder* loser, sample& seen, look& present) noexcept {
  if (!shared_.config().preemption) return;
  if (loser != nullptr) {
    // It must stop if it goes on computing. At the end of a marked call it does so by itself.
    if (!loser->in_marked_call()) start_coarse_timer(*loser);
    return;
  }
  // A lease that stays open may be waiting for something that a stopped thread holds.
  if (++seen.refusals % 32 == 0) shared_.pool().let_stopped_threads_run();
  present.again_in(quick_monitor_interval / 4);
}

}  // namespace plait::detail
