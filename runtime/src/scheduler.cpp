#include "scheduler.hpp"

#include <sched.h>

#include <plait/runtime/spawn.hpp>

#include "block_pool.hpp"
#include "observe/census.hpp"
#include "sizing.hpp"
#include "slabs.hpp"
#include "timer_signal.hpp"

namespace plait::detail {
namespace {

constinit lowlevel::spin_lock registry_lock;
constinit std::uint64_t last_serial = 0;
constinit std::array<scheduler*, UINT16_MAX + 1> registry{};

}  // namespace

registration::registration(scheduler& owner) {
  {
    const lowlevel::spin_guard guard(registry_lock);
    auto* const vacant = std::find(registry.begin() + 1, registry.end(), nullptr);
    if (vacant != registry.end()) {
      *vacant = &owner;
      id = static_cast<std::uint16_t>(vacant - registry.begin());
      serial = ++last_serial;
      return;
    }
  }
  throw_error(std::make_error_code(std::errc::resource_unavailable_try_again),
              "a process may have 65,535 runtimes at once");
}

registration::~registration() {
  const lowlevel::spin_guard guard(registry_lock);
  registry[id] = nullptr;
}

scheduler& registration::find(std::uint16_t id) noexcept { return *registry[id]; }

scheduler::scheduler(settings given)
    : chosen(std::move(given)),
      entry_(*this),
      crew(*this, chosen.max_threads),
      watch(*this, chosen.observing),
      follows_quota_(!chosen.procs_chosen) {
  prepare_fences();
  if (chosen.preemption) install_timer_signal();
  resize(chosen.procs);
  try {
    watch.start();
    crew.start(chosen.procs);
    if (!chosen.simulated) watchman.start();
  } catch (...) {
    stop_threads();
    throw;
  }
}

scheduler::~scheduler() {
  {
    const auto undisturbed = exclude_census();  // see release_on_worker()
    stopping_.store(true, std::memory_order_relaxed);
  }
  if (!all_finished()) {
    // Either the walk sees a new task, or launch() sees that the runtime is stopping.
    heavy_fence();
    for_each_root_task(id(), cancel, release);
    wait_idle();
  }
  stop_threads();
  while (visitors_.load(std::memory_order_acquire) != 0) sched_yield();
  trim_slabs();
}

void scheduler::stop_threads() noexcept {
  hands.dismiss_workers();
  room.ring_bell();  // each worker rings it again as it leaves
  watchman.stop();
  crew.stop();
  watch.stop();
}

void scheduler::resize(int count) {
  while (std::cmp_less(processor_storage_.size(), count)) {
    const std::size_t index = processor_storage_.size();
    processors_[index] = &processor_storage_.emplace_back(static_cast<int>(index));
    processor_count_.store(index + 1, std::memory_order_release);
  }
  const int before = procs_.exchange(count, std::memory_order_relaxed);
  // A lone processor queues tasks without a fence, so make those visible to the newcomers.
  if (before == 1 && count > 1) heavy_fence();
  hands.resize();
}

void scheduler::set_procs(int count) {
  const std::scoped_lock guard(resize_mutex_);
  resize(count != 0 ? count : default_procs());
  follows_quota_ = count == 0;
  wake_searcher();
}

void scheduler::follow_quota() noexcept {
  const std::unique_lock guard(resize_mutex_, std::try_to_lock);
  if (!guard || !follows_quota_) return;
  try {
    if (const int count = default_procs(); count != procs()) {
      resize(count);
      wake_searcher();
    }
  } catch (const std::bad_alloc&) {
    return;  // the next housekeeping tries again
  }
}

void scheduler::overflow(processor& home) noexcept {
  task_batch older;
  const bool urgent = home.has_urgent_tasks();
  global.push(std::span(older).first(home.ring.take_half(older)));
  if (urgent) global_is_urgent.store(true, std::memory_order_relaxed);
  notify(home);
}

void scheduler::push_fork(processor& home, task_record& task) noexcept {
  while (!home.forks.push(&task)) {
    if (task_record* oldest = home.forks.steal()) backlog.push(oldest);
  }
}

void scheduler::ring_for_searcher() noexcept {
  int none = 0;
  if (!searching_.compare_exchange_strong(none, 1, std::memory_order_seq_cst)) return;
  // One worker can usually serve a stream of timers, and if it cannot, the next alarm wakes another.
  if (hands.idle() == procs() - 1) return room.ring_bell_soon();
  room.ring_bell();
}

void scheduler::inject(task_record& task, bool new_root) noexcept {
  global_queue::lane& lane = global.own_lane();
  bool first = false;
  // The task keeps the runtime alive until the lock is left, and the count of visitors from then on.
  lane.push(&task, [&](bool was_empty) {
    if (new_root) add_unshared(lane.spawned, 1);
    first = was_empty;
    if (first) visitors_.fetch_add(1, std::memory_order_relaxed);
  });
  // Else the rule of waking holds already: the lane stays occupied until somebody has taken this task too.
  if (!first) return;
  wake_searcher();
  visitors_.fetch_sub(1, std::memory_order_release);
}

void scheduler::share_out(processor& from) noexcept {
  if (task_record* task = from.take_run_next(false)) global.push(task);
  std::array<task_record*, 32> tasks{};  // few, because the timer signal's handler may be on a small alternate stack
  while (const std::size_t count = from.ring.take_half(tasks)) global.push(std::span(tasks).first(count));
  while (task_record* task = from.forks.pop(false)) global.push(task);
  for (lowlevel::deferred_call* call = from.calls.take(); call != nullptr;) {
    stray_calls.push(*std::exchange(call, call->next_call));
  }
  full_fence();
  if (has_shared_work()) wake_searcher();
}

void scheduler::expire_timers(lowlevel::wake_list& wakes) noexcept {
  const nanos now = monotonic_now();
  nanos next = never;
  for (processor* each : processors()) {
    each->timers.expire(now, wakes);
    next = std::min(next, each->timers.next_deadline());
  }
  room.set_alarm_by(next);
  if (next != never) room.expect_alarm();
}

std::pair<std::uint64_t, std::uint64_t> scheduler::root_tasks() const noexcept {
  // Endings are read first: every one that is counted then has its spawning counted too.
  std::uint64_t finished = finished_elsewhere_.load(std::memory_order_acquire);
  for (const processor* each : processors()) finished += each->finished.load(std::memory_order_acquire);
  std::uint64_t spawned = 0;
  for (const global_queue::lane& each : global.lanes()) spawned += each.spawned.load(std::memory_order_relaxed);
  for (const processor* each : processors()) spawned += each->spawned.load(std::memory_order_relaxed);
  return {spawned, finished};
}

bool scheduler::all_finished() const noexcept {
  const auto [spawned, finished] = root_tasks();
  return spawned == finished;
}

void scheduler::wait_idle() noexcept {
  idle_waiters_.fetch_add(1, std::memory_order_seq_cst);
  for (;;) {
    const std::uint32_t seen = became_idle_.read();
    full_fence();  // pairs with that of report_if_idle()
    if (all_finished()) break;
    became_idle_.wait(seen);
  }
  idle_waiters_.fetch_sub(1, std::memory_order_relaxed);
}

void scheduler::report_if_idle() noexcept {
  full_fence();
  if (idle_waiters_.load(std::memory_order_relaxed) != 0 && all_finished()) became_idle_.signal();
}

}  // namespace plait::detail
