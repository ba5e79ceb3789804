// A processor, Go's P: the right to run tasks, and the work that waits for it.
#pragma once

#include <plait/runtime/stats.hpp>

#include "policy/pick.hpp"
#include "policy/turns.hpp"
#include "queue/run_queue.hpp"
#include "reactor/call_batch.hpp"
#include "reactor/timer_wheel.hpp"

#include <optional>

namespace plait::detail {

class holder;

/// What the holder of a processor remembers from one task switch to the next. A *round* is the switches between two
/// passes of maintenance. A *chain* is a task taken from a queue, and those that follow it through the `next` slot.
struct switch_state {
  int until_maintenance = 0;
  int round_limit = 1;
  std::uint32_t switches = 0;  // in this round, counting those that bypass the queues

  source serving = source::none;       // the queue that it takes from until that is empty or the round ends
  source chain_source = source::none;  // where the present chain began
  bool chain_is_new = false;           // it began in this round
  bool has_offered = false;            // it has pushed an offer that may still be there
  nanos chain_began = 0;

  bool calls_are_due = false;
  pick last_ordinary = pick::intake;
  turn ordinary_turn{};
  std::optional<run_queue::mark> yielded_at;  // the queues when a task yielded, while woken tasks from then are left
  int inherited_wakes = 0;                    // how many more tasks the chains of woken work may add to that queue
  std::uint32_t spawned = 0;                  // by the running task, and still here
  bool spilled = false;                       // it has moved others to the global queue

  nanos theft_pays_at = 0;  // its last theft was in vain if it searches again before this
  std::int64_t oldest_offer = -1;
  nanos oldest_offer_seen = 0;
};

/// Any thread may read these. The holder writes them, and so may a worker that has just lost the processor.
struct processor_counters {
  std::atomic<std::uint64_t> steals{0};
  std::atomic<std::uint64_t> held_back{0};
  std::atomic<std::uint64_t> owner_only_phases{0};
  std::array<std::atomic<std::uint64_t>, wait_histogram::bounds.size() + 1> waits{};
  std::atomic<double> waited_seconds{0};
};

/// Its public members are for any thread.
class alignas(cache_line) processor : public lowlevel::list_links {
 public:
  explicit processor(int index) noexcept : index_(index) {}

  int index() const noexcept { return index_; }
  /// Null if it is idle or retired.
  holder* present_holder() const noexcept { return holder_.load(std::memory_order_acquire); }

  /// Changes at each task switch, and when the processor gets a holder.
  std::uint32_t switch_count() const noexcept { return switch_count_.load(std::memory_order_relaxed); }
  /// The time of its last maintenance, or when it got its holder.
  nanos round_began() const noexcept { return round_began_.load(std::memory_order_relaxed); }
  nanos round_age(nanos now) const noexcept { return now - round_began(); }
  /// Ends the round at the next switch.
  void request_maintenance() noexcept { maintenance_requested_.store(true, std::memory_order_relaxed); }

  std::uint64_t roots_spawned() const noexcept { return roots_spawned_.load(std::memory_order_relaxed); }
  /// Acquire: the reader then also sees the spawning of these tasks, and of those that they spawned.
  std::uint64_t roots_finished() const noexcept { return roots_finished_.load(std::memory_order_acquire); }

  bool has_work() const noexcept { return queue_.has_work() || !calls_.empty(); }
  /// Whether an idle worker must keep coming back to it.
  bool needs_searcher() const noexcept { return has_work() || queue_.is_owner_only(); }

  /// The CPU on which a holder was last seen. It is kept up only while the precise timers run.
  int cpu() const noexcept { return cpu_.load(std::memory_order_relaxed); }
  void note_cpu(int seen) noexcept {
    if (seen != cpu()) cpu_.store(seen, std::memory_order_relaxed);
  }

  /// When a holder last found that no woken work waited, here or in the reactor.
  nanos caught_up_at() const noexcept { return caught_up_at_.load(std::memory_order_relaxed); }
  void note_caught_up(nanos now) noexcept { caught_up_at_.store(now, std::memory_order_relaxed); }

  /// When tasks last left it for other processors.
  nanos last_relieved() const noexcept { return last_relieved_.load(std::memory_order_relaxed); }
  void note_relief(nanos now) noexcept { last_relieved_.store(now, std::memory_order_relaxed); }

  run_queue& queue() noexcept { return queue_; }
  const run_queue& queue() const noexcept { return queue_; }
  call_batch& calls() noexcept { return calls_; }
  timer_wheel& timers() noexcept { return timers_; }
  processor_counters& counters() noexcept { return counters_; }

 private:
  friend class held_processor;
  friend class pool_state;

  const int index_;
  std::atomic<int> cpu_{-1};

  // Only `pool_state` changes these.
  std::atomic<holder*> holder_{nullptr};
  bool retired_ = true;
  turn threads_turn_{};

  // Only `held_processor` changes these, and `pool_state` while there is no holder.
  alignas(cache_line) switch_state switching_;
  std::atomic<std::uint32_t> switch_count_{0};
  std::atomic<nanos> round_began_{0};
  std::atomic<std::uint64_t> roots_spawned_{0};
  std::atomic<std::uint64_t> roots_finished_{0};

  std::atomic<bool> maintenance_requested_{false};
  std::atomic<nanos> caught_up_at_{0};
  std::atomic<nanos> last_relieved_{0};
  call_batch calls_;
  run_queue queue_;
  timer_wheel timers_;
  processor_counters counters_;
};

/// The way to what only the holder of a processor may touch. It comes from a `holder` whose lease is open, and is good
/// until that is closed or the processor is given up. It is empty if the thread has no processor.
class held_processor {
 public:
  explicit operator bool() const noexcept { return processor_ != nullptr; }
  processor& operator*() const noexcept { return *processor_; }
  processor* operator->() const noexcept { return processor_; }

  run_queue::owner queue() const noexcept { return run_queue::owner(processor_->queue_); }
  switch_state& state() const noexcept { return processor_->switching_; }

  void count_switch() const noexcept { add_unshared(processor_->switch_count_, 1); }
  void count_spawned_root() const noexcept { add_unshared(processor_->roots_spawned_, 1); }
  void count_finished_roots(std::uint64_t count) const noexcept {
    std::atomic<std::uint64_t>& finished = processor_->roots_finished_;
    finished.store(finished.load(std::memory_order_relaxed) + count, std::memory_order_release);
  }

  bool maintenance_is_requested() const noexcept {
    return processor_->maintenance_requested_.load(std::memory_order_relaxed);
  }
  void begin_round(nanos now) const noexcept {
    processor_->maintenance_requested_.store(false, std::memory_order_relaxed);
    processor_->round_began_.store(now, std::memory_order_relaxed);
  }

 private:
  friend class holder;
  explicit held_processor(processor* held) noexcept : processor_(held) {}

  processor* processor_;
};

}  // namespace plait::detail
