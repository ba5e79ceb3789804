// Waking idle workers.
//
// The rule: while a task is queued and a processor is idle, some worker is *searching*. Whoever queues a task fences,
// and wakes one if none is. The last to stop searching fences, and then looks at every queue again.
//
// A busy processor's own queue is the one exception. A thief that finds nothing there worth moving backs off: it goes
// to sleep with the alarm set, and until the alarm that queue's new tasks wake nobody, unless a socket or timer has
// woken them.
#pragma once

#include "processor/processor_pool.hpp"
#include "reactor/reactor.hpp"

namespace plait::detail {

class searchers {
 public:
  searchers(const processor_pool& pool, const global_queue& global, const call_batch& stray_calls,
            reactor& events) noexcept
      : pool_(pool), global_(global), stray_calls_(stray_calls), events_(events) {}

  /// A wake-up that no worker has received yet counts as one.
  int count() const noexcept { return count_.load(std::memory_order_relaxed); }
  void add(int change) noexcept { count_.fetch_add(change, std::memory_order_seq_cst); }

  /// Follows the queueing of work that no busy worker is about to run.
  void wake() noexcept {
    full_fence();
    if (count() == 0 && pool_.idle() > 0) wake_one();
  }
  /// Follows the queueing of work by the holder of a processor.
  void wake_for(held_processor home) noexcept {
    if (home.queue().is_alone()) return;
    light_fence();  // pairs with the heavy one in processor_pool::resize()
    if (pool_.has_several_processors()) wake_unless_backing_off();
  }
  void wake_unless_backing_off() noexcept {
    full_fence();
    if (count() == 0 && pool_.idle() > 0 && !is_backing_off()) wake_one();
  }
  /// Fences, and wakes one if the rule asks for it.
  void wake_if_needed() noexcept;

  bool has_shared_work() const noexcept { return global_.has_work() || !stray_calls_.empty(); }
  /// Whether, after a fence, some processor's own queue needs a searcher that it does not have.
  bool local_work_is_unwatched() const noexcept;

  /// True if the last search found work.
  bool is_eager() const noexcept { return backoff_.load(std::memory_order_relaxed) == 0; }
  /// For a searcher that has stolen.
  void note_success() noexcept;
  /// For one that has not. With `look_again`, some processor was busy with short tasks.
  void back_off(bool look_again) noexcept;
  /// For whoever receives the alarm. True if a back-off has ended, and the caller must search or call `wake`.
  bool end_backoff(nanos now) noexcept;
  std::uint64_t backoffs() const noexcept { return backoffs_.load(std::memory_order_relaxed); }

 private:
  bool is_backing_off() const noexcept { return backoff_ends_.load(std::memory_order_relaxed) != never; }
  void wake_one() noexcept;

  const processor_pool& pool_;
  const global_queue& global_;
  const call_batch& stray_calls_;
  reactor& events_;

  alignas(cache_line) std::atomic<int> count_{0};
  std::atomic<nanos> backoff_ends_{never};
  std::atomic<nanos> backoff_{0};
  std::atomic<std::uint64_t> backoffs_{0};
};

}  // namespace plait::detail
