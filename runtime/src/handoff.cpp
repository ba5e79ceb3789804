#include "handoff.hpp"

#include "observe/hooks.hpp"
#include "scheduler.hpp"
#include "timer_signal.hpp"

namespace plait::detail {
namespace {

constexpr nanos spare_lifetime = 2 * second;

}  // namespace

/// Holds the lock. A thread that was given a processor is woken only after unlocking: it may displace us from the CPU.
class handoff::section {
 public:
  explicit section(handoff& hands) noexcept : hands_(hands), guard_(std::in_place, hands.lock_) {}
  section(const section&) = delete;
  section& operator=(const section&) = delete;
  ~section() {
    worker* receiver = std::exchange(hands_.to_wake_, nullptr);
    guard_.reset();
    if (receiver != nullptr) receiver->wakeup.signal();
  }

 private:
  handoff& hands_;
  std::optional<lowlevel::spin_guard> guard_;
};

void handoff::wake_later(worker& receiver) noexcept {
  if (worker* earlier = std::exchange(to_wake_, &receiver)) earlier->wakeup.signal();
}

nanos handoff::patience() const noexcept {
  return turn + turn / 2 * preempted_.load(std::memory_order_relaxed) / owner_.procs();
}

void handoff::give(processor& what, worker& to) noexcept {
  add_unshared(what.tick, 1);
  what.holder.store(&to, std::memory_order_release);
  note_gain(to, what);
  to.receive(what);
  call_monitor();
}

void handoff::call_monitor() noexcept {
  monitor_alarm& alarm = owner_.watchman.alarm;
  if (alarm.monitor_sleeps() && !dismissed()) alarm.note_work(idle() > 0 && sleepers() > 0);
}

void handoff::detach(worker& self, processor& home) noexcept {
  self.grip.store(grip_state::taken, std::memory_order_relaxed);
  home.gate.open();
  home.holder.store(nullptr, std::memory_order_relaxed);
}

bool handoff::give_to_spare(processor& what) noexcept {
  worker* spare = spares_.pop_front();
  if (spare == nullptr) return false;
  add_unshared(spare_count_, -1);
  give(what, *spare);
  wake_later(*spare);
  return true;
}

void handoff::give_to_line(processor& what, nanos now) noexcept {
  worker& first = *line_.front();
  leave_line(first);
  first.turn_began = now;
  if (what.lent_at.load(std::memory_order_relaxed) == 0) what.lent_at.store(now, std::memory_order_relaxed);
  give(what, first);
  wake_later(first);
}

void handoff::make_idle(processor& what) noexcept {
  what.lent_at.store(0, std::memory_order_relaxed);
  idle_.push_front(what);
  add_unshared(idle_count_, 1);
}

bool handoff::take_idle(worker& self) noexcept {
  processor* taken = idle_.pop_front();
  if (taken == nullptr) return false;
  add_unshared(idle_count_, -1);
  self.turn_began = self.preempted.load(std::memory_order_relaxed) ? monotonic_now() : 0;
  give(*taken, self);
  return true;
}

/// Finds a holder for a processor that has none, and may have work.
void handoff::place(processor& what, bool for_tasks, nanos now) noexcept {
  if (what.index >= owner_.procs()) {
    what.dead = true;
    owner_.share_out(what);
    return;
  }
  if (line_.empty() || for_tasks) {
    what.nudged.store(true, std::memory_order_relaxed);
    if (what.lent_at.exchange(0, std::memory_order_relaxed) != 0 || !line_.empty())
      what.reclaimed_at.store(now, std::memory_order_relaxed);
    if (give_to_spare(what)) return;
  }
  if (!line_.empty()) {
    if (for_tasks) owner_.crew.need_thread();
    give_to_line(what, now);
    return;
  }
  make_idle(what);
  owner_.share_out(what);
  if (sleepers() < idle()) owner_.crew.need_thread();
}

void handoff::join_line(worker& self, bool at_front) noexcept {
  self.queued = true;
  if (at_front) {
    line_.push_front(self);
  } else {
    self.turn_used = 0;
    line_.push_back(self);
  }
  add_unshared(line_length_, 1);
  update_contested();
}

void handoff::leave_line(worker& self) noexcept {
  if (!std::exchange(self.queued, false)) return;
  line_.remove(self);
  add_unshared(line_length_, -1);
  update_contested();
}

void handoff::update_contested() noexcept {
  const bool now = any_heavy_ || !line_.empty();
  if (now != contested()) contested_.store(now, std::memory_order_relaxed);
}

void handoff::mark_preempted(worker& self) noexcept {
  if (self.preempted.load(std::memory_order_relaxed)) return;
  self.preempted.store(true, std::memory_order_relaxed);
  add_unshared(preempted_, 1);
  heavy_sites_[self.site.load(std::memory_order_relaxed)].store(true, std::memory_order_relaxed);
  any_heavy_ = true;
  update_contested();
  set_kernel_slice(self.thread_id.load(std::memory_order_relaxed), computing_slice);
}

void handoff::forget_heavy_sites() noexcept {
  if (preempted_.load(std::memory_order_relaxed) != 0) return;
  const section locked(*this);
  if (preempted_.load(std::memory_order_relaxed) != 0 || !std::exchange(any_heavy_, false)) return;
  for (std::atomic<bool>& heavy : heavy_sites_) heavy.store(false, std::memory_order_relaxed);
  update_contested();
}

void handoff::recover(worker& self) noexcept {
  note_interruption();
  bool was_preempted = false;
  bool was_armed = false;
  {
    const section locked(*this);
    current.interrupted.store(false, std::memory_order_relaxed);
    leave_line(self);
    was_armed = std::exchange(self.signal_armed, false);
    was_preempted = self.preempted.exchange(false, std::memory_order_relaxed);
    if (was_preempted) {
      add_unshared(preempted_, -1);
      if (std::exchange(self.indebted, false) && debt() > 0) add_unshared(debt_, -1);
      debt_changed_ = monotonic_now();
    }
    self.turn_used = 0;
  }
  // The bracket is open, so nobody can preempt the worker again meanwhile.
  if (was_armed) disarm_timer_signal(self);
  if (was_preempted) set_kernel_slice(0, spare_slice);
  self.has_computed = self.has_computed || was_preempted;
}

bool handoff::acquire(worker& self) noexcept {
  {
    const section locked(*this);
    if (self.has_processor()) return true;
    if (dismissed()) return false;
    if (sleepers() < idle()) return take_idle(self);
    // The kernel holds a thread's recent computing against it, and would not run it promptly.
    if (std::exchange(self.has_computed, false)) {
      spares_.push_back(self);
    } else {
      spares_.push_front(self);
    }
    add_unshared(spare_count_, 1);
  }
  if (!std::exchange(self.has_been_spare, true)) set_kernel_slice(0, spare_slice);
  for (const nanos retirement = monotonic_now() + spare_lifetime;;) {
    const std::uint32_t seen = self.wakeup.read();
    if (self.has_processor()) return true;
    if (dismissed() || monotonic_now() >= retirement) break;
    self.wakeup.wait(seen, retirement);
  }
  const section locked(*this);
  if (self.has_processor()) return true;
  spares_.remove(self);
  add_unshared(spare_count_, -1);
  return false;
}

bool handoff::lend(worker& self, processor& home, bool nothing_to_do) noexcept {
  if (!threads_in_line()) return false;
  const nanos now = monotonic_now();
  if (!nothing_to_do) {
    const nanos lent_at = home.lent_at.load(std::memory_order_relaxed);
    if (lent_at != 0 && now - lent_at >= share_of_threads) {
      home.lent_at.store(0, std::memory_order_relaxed);
      home.reclaimed_at.store(now, std::memory_order_relaxed);
      return false;
    }
    if (lent_at == 0 && now - home.reclaimed_at.load(std::memory_order_relaxed) < share_of_tasks) return false;
  }
  const section locked(*this);
  if (line_.empty()) return false;
  detach(self, home);
  place(home, false, now);
  return true;
}

bool handoff::go_idle(worker& self, processor& home) noexcept {
  const section locked(*this);
  detach(self, home);
  if (!line_.empty() || home.index >= owner_.procs()) {
    place(home, false, monotonic_now());
    return false;
  }
  make_idle(home);
  monitor_alarm& alarm = owner_.watchman.alarm;
  if (alarm.monitor_sleeps() && !dismissed() && !any_is_held()) alarm.note_rest();
  if (sleepers() >= idle()) return false;
  add_unshared(sleepers_, 1);
  return true;
}

processor* handoff::wake_up(worker& self, bool was_sleeper) noexcept {
  const section locked(*this);
  if (was_sleeper) add_unshared(sleepers_, -1);
  return take_idle(self) ? self.last_processor() : nullptr;
}

bool handoff::retire_if_surplus(worker& self, processor& home) noexcept {
  if (home.index < owner_.procs()) return false;
  const section locked(*this);
  detach(self, home);
  place(home, true, monotonic_now());
  return true;
}

bool handoff::try_regain(worker& self) noexcept {
  if (self.grip.load(std::memory_order_acquire) == grip_state::held) [[likely]]
    return true;
  const section locked(*this);
  return self.has_processor() || take_idle(self);
}

void handoff::line_up(worker& self) noexcept {
  self.released.store(false, std::memory_order_relaxed);
  if (!self.has_processor() && !self.queued && !take_idle(self)) join_line(self, false);
}

void handoff::wait_in_line(worker& self) noexcept {
  for (;;) {
    const std::uint32_t seen = self.wakeup.read();
    if (self.has_processor() || self.released.load(std::memory_order_relaxed)) return;
    {
      // It may have been given a processor and, before it noticed, have lost that as a thread that is blocked.
      const section locked(*this);
      if (!self.queued) line_up(self);
      if (self.has_processor()) return;
    }
    self.wakeup.wait(seen);
  }
}

void handoff::regain(worker& self) noexcept {
  {
    const section locked(*this);
    line_up(self);
    if (self.has_processor()) return;
    if (owner_.chosen.preemption) arm_timer_signal(self);  // for the case that it is released
  }
  wait_in_line(self);
}

void handoff::abandon(worker& self) noexcept {
  const section locked(*this);
  leave_line(self);
  if (!self.has_processor()) return;
  processor& home = *self.last_processor();
  current.interrupted.store(true, std::memory_order_relaxed);
  note_loss(self, home, true);
  detach(self, home);
  const nanos now = monotonic_now();
  const nanos lent_at = home.lent_at.load(std::memory_order_relaxed);
  place(home, lent_at != 0 && now - lent_at >= share_of_threads, now);
}

void handoff::take_turns(worker& self) noexcept {
  {
    const section locked(*this);
    if (!self.signal_armed) return;  // the signal was on its way when the last task ended
    const nanos now = monotonic_now();
    if (self.has_processor()) {
      if (line_.empty() || self.turn_used + (now - self.turn_began) < turn) return;
      processor& home = *self.last_processor();
      note_loss(self, home, false);
      detach(self, home);
      place(home, false, now);
    }
    note_halt(self);
    mark_preempted(self);
    line_up(self);
  }
  wait_in_line(self);
}

void handoff::ask(processor& from, std::uint32_t tick) noexcept {
  const section locked(*this);
  const worker* holder = from.holder.load(std::memory_order_relaxed);
  if (holder == nullptr || from.tick.load(std::memory_order_relaxed) != tick) return;
  holder->context->interrupted.store(true, std::memory_order_relaxed);
}

bool handoff::retake(processor& from, std::uint32_t tick, cause why) noexcept {
  const section locked(*this);
  worker* holder = from.holder.load(std::memory_order_relaxed);
  if (holder == nullptr || from.tick.load(std::memory_order_relaxed) != tick) return false;

  holder->grip.store(grip_state::asked, std::memory_order_relaxed);
  heavy_fence();
  // The mark is read first: a worker that has none does not concede, and may open its bracket at any moment.
  // Acquire: see worker::leave().
  const bool outside = holder->may_lose_processor() && holder->depth.load(std::memory_order_acquire) == 0;
  grip_state seen = grip_state::asked;
  const bool conceded = !holder->grip.compare_exchange_strong(seen, outside ? grip_state::taken : grip_state::held,
                                                              std::memory_order_acq_rel, std::memory_order_acquire);
  if (!outside && !conceded) return false;

  // A worker that has just come back from its task waits for our lock in recover(), which undoes the rest.
  const nanos now = monotonic_now();
  from.gate.open();
  from.holder.store(nullptr, std::memory_order_relaxed);
  holder->context->interrupted.store(true, std::memory_order_relaxed);
  note_loss(*holder, from, why == cause::blocked);
  if (owner_.chosen.preemption && holder->syscall_depth.load(std::memory_order_relaxed) == 0) arm_timer_signal(*holder);

  if (why == cause::blocked) {
    const nanos lent_at = from.lent_at.load(std::memory_order_relaxed);
    place(from, lent_at != 0 && now - lent_at >= share_of_threads, now);
    return true;
  }
  if (holder->preempted.load(std::memory_order_relaxed)) {
    holder->turn_used += now - holder->turn_began;
  } else {
    mark_preempted(*holder);
    holder->indebted = why != cause::patience;
    add_unshared(debt_, holder->indebted ? 1 : 0);
    debt_changed_ = now;
  }
  // It is still running, until the kernel's next tick. So it keeps its place, and the handler ends its turn.
  if (!take_idle(*holder)) join_line(*holder, why != cause::rotation && holder->turn_used < 2 * turn);
  place(from, why != cause::rotation, now);
  return true;
}

void handoff::release_stopped_threads() noexcept {
  const section locked(*this);
  for (worker* stopped = line_.front(); stopped != nullptr; stopped = decltype(line_)::after(*stopped)) {
    if (!stopped->released.exchange(true, std::memory_order_relaxed)) stopped->wakeup.signal();
  }
}

void handoff::jog_kernel() noexcept {
  std::array<clockid_t, 16> clocks{};
  std::size_t count = 0;
  {
    const section locked(*this);
    // Those at the two ends of the line may not have stopped yet.
    for (const worker* each : {line_.front(), line_.back()}) {
      if (each != nullptr) clocks[count++] = each->cpu_clock.load(std::memory_order_relaxed);
    }
    for (const processor* each : owner_.processors()) {
      const worker* holder = each->holder.load(std::memory_order_relaxed);
      if (holder != nullptr && count < clocks.size())
        clocks[count++] = holder->cpu_clock.load(std::memory_order_relaxed);
    }
  }
  for (const clockid_t each : std::span(clocks).first(count)) read_clock(each);
}

void handoff::let_debt_age(nanos now) noexcept {
  if (debt() == 0) return;
  const section locked(*this);
  if (debt() == 0 || now - debt_changed_ < patience()) return;
  add_unshared(debt_, -1);
  debt_changed_ = now;
}

bool handoff::any_is_held() const noexcept {
  return idle() < owner_.procs() ||
         std::ranges::any_of(
             owner_.processors(),
             [](const processor* each) { return each->holder.load(std::memory_order_relaxed) != nullptr; });
}

bool handoff::monitor_may_sleep() noexcept {
  const section locked(*this);
  if (any_is_held()) return false;
  owner_.watchman.alarm.note_sleep();
  return true;
}

void handoff::note_monitor_awake() noexcept {
  const section locked(*this);
  owner_.watchman.alarm.note_waking();
}

void handoff::resize() noexcept {
  const section locked(*this);
  for (processor* each : owner_.processors()) {
    const bool wanted = each->index < owner_.procs();
    if (wanted && each->dead) {
      each->dead = false;
      place(*each, false, monotonic_now());
    } else if (!wanted && !each->dead && each->holder.load(std::memory_order_relaxed) == nullptr) {
      idle_.remove(*each);
      add_unshared(idle_count_, -1);
      each->dead = true;
    } else if (!wanted) {
      each->nudged.store(true, std::memory_order_relaxed);
    }
  }
  if (any_is_held()) call_monitor();
}

void handoff::dismiss_workers() noexcept {
  const section locked(*this);
  dismissed_.store(true, std::memory_order_release);
  for (worker* spare = spares_.front(); spare != nullptr; spare = decltype(spares_)::after(*spare))
    spare->wakeup.signal();
}

}  // namespace plait::detail
