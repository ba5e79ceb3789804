// A processor, Go's P: the right to run tasks, and the work that waits for it.
#pragma once

#include <plait/runtime/lowlevel/poller.hpp>
#include <plait/runtime/stats.hpp>

#include "fork_deque.hpp"
#include "local_queue.hpp"
#include "thief_gate.hpp"
#include "timer_wheel.hpp"

namespace plait::detail {

/// Deferred system calls. Any thread may add or take.
class call_batch {
 public:
  bool empty() const noexcept { return newest_.load(std::memory_order_relaxed) == nullptr; }

  void push(lowlevel::deferred_call& call) noexcept {
    call.next_call = newest_.load(std::memory_order_relaxed);
    while (!newest_.compare_exchange_weak(call.next_call, &call, std::memory_order_release)) {
    }
  }

  /// All of them, oldest first.
  lowlevel::deferred_call* take() noexcept {
    lowlevel::deferred_call* oldest = nullptr;
    for (auto* call = newest_.exchange(nullptr, std::memory_order_acquire); call != nullptr;) {
      auto* older = std::exchange(call->next_call, oldest);
      oldest = std::exchange(call, older);
    }
    return oldest;
  }

 private:
  std::atomic<lowlevel::deferred_call*> newest_{nullptr};
};

/// Written by the holder of one processor, and by a worker that has just lost it.
struct processor_meters {
  std::atomic<std::uint64_t> steals{0};
  std::array<std::atomic<std::uint64_t>, wait_histogram::bounds.size() + 1> waits{};
  std::atomic<double> waited_seconds{0};
};

// Large, because tasks that pass through the global queue end up on other cores than their neighbours in memory.
using task_ring = local_queue<task_record, 2048>;
using task_batch = std::array<task_record*, task_ring::half>;

/// Invariant: a processor that is idle or dead has no tasks, no calls and an open gate. It may have timers.
struct alignas(cache_line) processor : lowlevel::list_links {
  /// Task switches between two rounds of chores: the global queue, timers and the poller.
  static constexpr int chore_interval = 61;

  /// How many tasks are moved at once between the ring and the global queue, and how many unstarted ones the ring
  /// should hold: whatever a timer or socket wakes waits behind them.
  static constexpr std::uint32_t batch_size = 128;

  explicit processor(int number) noexcept : index(number) {}

  bool has_tasks() const noexcept { return run_next.load(std::memory_order_relaxed) != nullptr || !ring.empty(); }
  bool has_work() const noexcept { return has_tasks() || !forks.empty() || !calls.empty(); }

  std::size_t queue_length() const noexcept {
    return ring.size() + static_cast<std::size_t>(std::max<std::int64_t>(forks.size(), 0)) +
           (run_next.load(std::memory_order_relaxed) != nullptr ? 1 : 0);
  }

  /// For the holder: how many tasks would fill the ring to `level`.
  std::size_t room_below(std::uint32_t level) const noexcept { return level - std::min(ring.size(), level); }
  /// Whether the ring holds tasks that a timer or socket woke.
  bool has_urgent_tasks() const noexcept {
    return task_ring::precedes(ring.head(), urgent_until.load(std::memory_order_relaxed));
  }
  /// For the holder, between tasks: whether the ring holds a task that is not the one it will run next.
  bool has_tasks_to_spare() const noexcept {
    const std::uint32_t queued = ring.size();
    return queued > 1 || (queued == 1 && (run_next.load(std::memory_order_relaxed) != nullptr || !forks.empty()));
  }
  /// Whether a searcher must stay awake for it.
  bool needs_searcher() const noexcept { return has_work() || gate.is_shut(); }

  task_record* take_run_next(bool alone) noexcept {
    task_record* task = run_next.load(std::memory_order_relaxed);
    if (task == nullptr) return nullptr;
    if (!alone) return run_next.exchange(nullptr, std::memory_order_acquire);
    run_next.store(nullptr, std::memory_order_relaxed);
    return task;
  }

  const int index;

  // Under the lock of `handoff`.
  std::atomic<worker*> holder{nullptr};  // null if idle or dead
  bool dead = true;
  std::atomic<nanos> lent_at{0};       // since when preempted threads have had it; zero while it runs queued tasks
  std::atomic<nanos> reclaimed_at{0};  // when it last came back from them

  // For the holder alone, inside its bracket.
  alignas(cache_line) int until_chores = chore_interval;
  bool slow = false;               // its tasks run long, so it takes few from the global queue at once
  std::uint32_t spawn_streak = 0;  // tasks started by the running task, and still here
  std::size_t lane = 0;            // of the global queue, that it last took from
  nanos last_chores = 0;
  std::uint32_t switches = 0;  // since then, counting those that bypass the queues
  std::int64_t oldest_fork = -1;
  nanos oldest_fork_seen = 0;

  // Written by the holder, and read by anybody.
  std::atomic<std::uint64_t> spawned{0};
  std::atomic<std::uint64_t> finished{0};
  std::atomic<std::uint32_t> tick{0};          // counts task switches
  std::atomic<std::uint32_t> urgent_until{0};  // tasks that a timer or socket woke lie before this position of the ring
  std::atomic<bool> urgent_next{false};        // and so does the one in `run_next`
  std::atomic<bool> nudged{false};             // set by the monitor: do the chores at the next switch

  thief_gate gate;
  std::atomic<nanos> last_theft{0};
  std::atomic<task_record*> run_next{nullptr};  // only the holder fills it
  call_batch calls;
  task_ring ring;
  fork_deque<task_record, 256> forks;
  timer_wheel timers;
  processor_meters counted;
};

}  // namespace plait::detail
