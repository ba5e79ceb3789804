#include "processor/processor_pool.hpp"

#include <sys/timerfd.h>

namespace plait::detail {

processor_pool::processor_pool(global_queue& global, nanos time_slice, std::function<void(processor*)> on_loose_work)
    : on_loose_work_(std::move(on_loose_work)),
      alarm_fd_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK), "starting the runtime: timerfd_create"),
      state_(std::in_place, counts_, global, time_slice, alarm_fd_.get()) {}

processor_pool::transaction::transaction(processor_pool& pool) noexcept : pool_(pool) {
  // It counts as a lock until its follow-up is done. A thread that was stopped before that would never wake the one
  // that it has given its processor to.
  add_unshared(this_thread().locks, 1);
  const nanos now = monotonic_now();
  state_.emplace(pool.state_);
  state().begin(now);
}

processor_pool::transaction::~transaction() {
  const follow_up rest = state().finish();
  state_.reset();
  if (rest.caller_sleeps && rest.wake_count == 1) rest.to_wake.front()->steering().steer_here();
  for (holder* each : std::span(rest.to_wake).first(rest.wake_count)) each->wakeup().signal();
  if (rest.needs_thread) pool_.threads_.request();
  if (rest.used_spare && pool_.spares() < pool_.threads_.reserve()) pool_.threads_.notify();
  if (rest.vacated != nullptr || rest.opened) pool_.on_loose_work_(rest.vacated);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  add_unshared(this_thread().locks, -1);
}

std::uint32_t processor_pool::total_switches() const noexcept {
  std::uint32_t total = 0;
  for (const processor* each : processors()) total += each->switch_count();
  return total;
}

bool processor_pool::acquire(holder& self) noexcept {
  if (apply([&](pool_state& state) { return dismissed() || state.take_or_become_spare(self); }))
    return self.has_processor();
  for (const nanos retirement = monotonic_now() + tuning::spare_lifetime;;) {
    const std::uint32_t seen = self.wakeup().read();
    if (self.has_processor() && apply(&pool_state::claim, self)) return true;
    // Under the lock, since it may be given a processor until it is dismissed, and never afterwards.
    if (dismissed()) return apply(&pool_state::claim, self);
    const bool is_due = monotonic_now() >= retirement;
    const auto remove = [&](pool_state& state) {
      return !dismissed() && state.try_remove_spare(self, threads_.reserve());
    };
    if (is_due && apply(remove)) return false;
    self.sleep(seen, is_due ? never : retirement);  // it is in the reserve, and later spares end in its place
  }
}

void processor_pool::wait_for_processor(holder& self) noexcept {
  for (;;) {
    const std::uint32_t seen = self.wakeup().read();
    if (self.has_processor() || self.is_let_run()) return;
    // It may have been given a processor and, before it noticed, have lost that as a thread that is blocked.
    if (apply([&](pool_state& state) { return self.is_let_run() || state.regain_or_stop(self); })) return;
    self.sleep(seen, never);
  }
}

void processor_pool::let_stopped_threads_run() noexcept {
  // Those that are woken may stop again at once, so the number of passes has a bound of its own.
  int passes = counts_.stopped.load(std::memory_order_relaxed) / static_cast<int>(follow_up().to_wake.size()) + 1;
  while (passes-- > 0 && apply(&pool_state::let_stopped_threads_run)) {
  }
}

void processor_pool::resize(int procs) {
  while (std::cmp_less(storage_.size(), procs)) {
    const std::size_t index = storage_.size();
    processors_[index] = &storage_.emplace_back(static_cast<int>(index));
    processor_count_.store(index + 1, std::memory_order_release);
  }
  // A lone processor queues tasks without a fence, so make those visible to the newcomers.
  if (this->procs() == 1 && procs > 1) heavy_fence();
  apply(&pool_state::set_procs, procs);
  for (processor* each : processors()) apply(&pool_state::review, *each);
  threads_.notify();  // the reserve follows
}

void processor_pool::dismiss_workers() noexcept {
  while (apply(&pool_state::dismiss)) {
  }
}

}  // namespace plait::detail
