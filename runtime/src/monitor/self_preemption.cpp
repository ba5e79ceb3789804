#include "monitor/self_preemption.hpp"

#include "os/shared_object.hpp"
#include "probes/profile_probes.hpp"
#include "scheduler/timer_signal.hpp"
#include "scheduler/worker.hpp"

#include <cerrno>

namespace plait::detail {
namespace {

/// How long the task has run, by the ticks that have fallen in it.
nanos count_tick(worker& self, const processor& home, nanos now, bool precise) noexcept {
  tick_history& history = self.ticks();
  const nanos time_slice = self.shared().config().time_slice;
  const bool same_run = std::exchange(history.on, &home) == &home && history.switch_count == home.switch_count();
  history.switch_count = home.switch_count();
  if (same_run) return history.ran += precise ? self.hold().timers().precise_period() : millisecond;
  // The monitor may have been watching it before the timer started.
  if (self.hold().is_long()) return history.ran = tuning::patient_slices * time_slice;
  return history.ran = precise ? 0 : presumed_run(home.round_age(now), time_slice);
}

void consider_stopping(worker& self, nanos now, bool precise) noexcept {
  scheduler& shared = self.shared();
  holder& hold = self.hold();
  if (!hold.has_processor()) return self.stop_computing();
  processor& home = *hold.last_processor();
  if (home.round_age(now) >= tuning::maintenance_period) home.request_maintenance();
  const std::uint32_t switch_count = home.switch_count();
  const nanos ran = count_tick(self, home, now, precise);
  if (ran == 0 && hold.submission() != overran) return;
  const demand waiting = demand_for(shared, home, hold, now, [&] { return shared.events().has_events(); });
  if (!waiting.woken) home.note_caught_up(now);
  const action what = judge(shared, home, {.now = now, .waiting = waiting, .ran = ran, .need_not_ask = true}).what;
  if (what == action::none) return;
  if (waiting.woken) shared.alert().note_computing(now);
  shared.pool().apply(&pool_state::interrupt, home, switch_count, what, ran, &hold);
  self.wait_for_processor();
}

/// The kernel often queues a thread that it wakes behind one that computes, and leaves it there until its own next
/// tick, even while another CPU is idle. If what was waiting computes too, yielding only loses this thread its share.
void offer_cpu(tick_history& history) noexcept {
  const nanos began = monotonic_now();
  if (began < history.keeps_cpu_until) return;
  yield_cpu();
  const nanos lost = monotonic_now() - began;
  if (lost > millisecond) history.keeps_cpu_until = began + 10 * lost;
}

/// Moves the calling thread, which holds `home`, if it shares its CPU with the holder of another processor.
void keep_apart(const processor_pool& pool, processor& home) noexcept {
  cpu_set_t taken{};
  for (const processor* each : pool.processors()) {
    if (each != &home && each->present_holder() != nullptr) CPU_SET(each->cpu(), &taken);
  }
  if (CPU_ISSET(this_cpu(), &taken)) {
    home.note_cpu(-1);  // or the other holder, which runs as soon as this one has left, would follow
    leave_cpus(taken);
  }
  home.note_cpu(this_cpu());
}

[[gnu::noinline]] void on_tick(worker& self, bool precise) noexcept {
  if (current.locks.load(std::memory_order_relaxed) != 0) return;
  holder& hold = self.hold();
  const nanos now = monotonic_now();
  cpu_timers& timers = hold.timers();
  // If it cannot be stopped here, the next tick tries again.
  if (self.can_stop()) consider_stopping(self, now, precise);
  const bool wanted = self.shared().alert().saw_computing(now);
  if (!precise) {
    if (wanted || hold.is_long()) return;
    timers.stop_coarse();
    light_fence();  // either a taker of the processor sees that the timer has stopped, or we see its request
    if (!hold.surely_has_processor()) timers.start_coarse();
    return;
  }
  if (!wanted) return timers.stop_precise();
  if (!hold.lease_is_closed() || !hold.has_processor()) return;
  self.adjust_tick_period(now);
  keep_apart(self.shared().pool(), *hold.last_processor());
  if (self.ticks().ran > 0 || hold.is_long()) offer_cpu(self.ticks());
}

/// Not inlined, or the compiler could compute the thread-local's address ahead of the caller's test.
[[gnu::noinline]] worker* this_worker() noexcept {
  asm volatile("");
  return current.self;
}

void on_timer_signal(int /*number*/, siginfo_t* info, void* context) noexcept {
  worker* const self = handler_may_use_thread_locals() ? this_worker() : nullptr;
  if (take_profile_sample(*info, context, self != nullptr)) return;
  const bool precise = self != nullptr && self->hold().timers().is_precise_tick(*info);
  if (!precise && !cpu_timers::is_coarse_tick(*info)) return timer_signal_handler.pass_on(info, context);
  const int saved = errno;
  if (self != nullptr) on_tick(*self, precise);
  errno = saved;
}

}  // namespace

verdict judge(scheduler& shared, const processor& subject, computing_task task) noexcept {
  if (task.waiting.ordinary_is_served) task.waiting.ordinary = false;
  if (!task.waiting.any()) return {};
  task.time_slice = shared.config().time_slice;
  shared.pool().apply(&pool_state::describe, subject, task);
  if (task.asked && !task.has_spare && (task.waiting.woken || task.waiting.ordinary) && shared.config().preemption)
    shared.pool().threads().request();
  return decide(task);
}

void install_timer_signal() noexcept {
  [[maybe_unused]] static const bool once = timer_signal_handler.install_in_chain(timer_signal, on_timer_signal);
}

}  // namespace plait::detail
