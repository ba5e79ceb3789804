#include <plait/runtime/detail/fork_join.hpp>

#include "scheduler/worker.hpp"
#include "structured/drain.hpp"
#include "task/tasks.hpp"

#include <algorithm>

namespace plait::detail {

struct fork_group::runner : result_record<child_record, void>, awaiting_step, call {
  explicit runner(fork_group& from) : result_record(0), awaiting_step{}, group(from) {
    run = &advance;
    resume = caller = static_cast<step&>(*this);
  }

  static void advance(step& woken) noexcept {
    auto& self = static_cast<runner&>(woken);
    if (!std::exchange(self.begun, true)) self.begin();
    try {
      if (self.group.indices_.start != nullptr ? self.run_branches() : self.run_chunks()) return;
      if (self.error) [[unlikely]] {
        self.fail(std::exchange(self.error, nullptr));
      } else if (self.offering) {
        self.group.children_.retract(self);
      }
    } catch (...) {
      // Cancelling the other runners is not enough while the runtime drains.
      if (self.group.run_ != nullptr)
        self.group.indices_.claimed().store(self.group.indices_.count, std::memory_order_relaxed);
      self.fail(std::current_exception());
    }
    current.ended = true;
  }

  void fail(std::exception_ptr failure) const noexcept {
    if (group.sharer_ == nullptr || is_cancellation(failure)) return fail_running_task(std::move(failure));
    group.sharer_->fail(std::move(failure));
  }

  void begin() noexcept {
    if (group.runners_.load(std::memory_order_relaxed) == 0) return group.runners_.store(1, std::memory_order_relaxed);
    group.children_.link_offer(*this);
    group.runners_.fetch_add(1, std::memory_order_relaxed);
  }

  /// True if the runner has been put back in a queue.
  bool pause_if_asked() noexcept {
    if (!current.yield_requested.load(std::memory_order_relaxed)) [[likely]]
      return false;
    requeue(caller);
    return true;
  }

  bool must_stop() noexcept {
    if (group.run_all_ || !is_cancelled()) return false;
    const bool at_end = group.indices_.claimed().load(std::memory_order_relaxed) >= group.indices_.count;
    if (group.run_ != nullptr && drain_finishes_loop(group.children_.parent(), at_end)) return at_end;
    if (group.indices_.count == 0 || !at_end) traits |= traits::interrupted;
    return true;
  }

  [[gnu::noinline]] void offer_spare() { group.children_.fork(*this, create_record<runner>(group.site_, group)); }

  [[gnu::always_inline]] std::size_t claim_index(worker& self) noexcept {
    // While the only other runner is an offer that no thief can reach, the claim needs no atomic instruction.
    const lease open(self.hold());
    if ((!offering || holds_offer(open.get())) && group.runners_.load(std::memory_order_relaxed) == 1) [[likely]] {
      const std::size_t index = group.indices_.claimed().load(std::memory_order_relaxed);
      group.indices_.claimed().store(index + 1, std::memory_order_relaxed);
      return index;
    }
    return group.indices_.claim();
  }

  [[gnu::always_inline]] bool holds_offer(held_processor home) const noexcept {
    task_record* offer = home && home.queue().is_alone() ? home.queue().newest_offer().task() : nullptr;
    return offer != nullptr && is_offer_of(*offer, link);
  }

  /// False if there is none left, or one has failed. After true, the runner may be another thread's.
  bool run_branches() {
    worker& self = *current.self;
    const std::size_t count = group.indices_.count;
    for (const step* const here = this; !error;) {
      if (must_stop() || group.indices_.claimed().load(std::memory_order_relaxed) >= count) break;
      if (pause_if_asked()) return true;
      const std::size_t index = claim_index(self);
      if (index >= count) break;
      if (!offering && index + 1 < count) offer_spare();
      group.indices_.start(group.indices_.context, index, *this)();
      // A branch that awaits anything goes on from the worker's loop, which keeps the stack flat.
      if (current.next.as_step() != here) return true;
      current.next = {};
    }
    return false;
  }

  /// False if there is none left.
  bool run_chunks() {
    const auto procs = static_cast<std::size_t>(current.self->shared().pool().procs());
    for (nanos began = monotonic_now(); !must_stop();) {
      if (pause_if_asked()) return true;
      std::size_t first = group.indices_.claimed().load(std::memory_order_relaxed);
      std::size_t size = 0;
      do {
        const std::size_t left = group.indices_.count - first;
        if (left == 0) return false;
        // Chunks shrink towards the end, and are never a large part of the whole, so that runners end together.
        const std::size_t fair = procs == 1 ? left : std::min(left / (2 * procs), group.indices_.count / (16 * procs));
        size = std::min(left, std::max(std::min(usual_chunk, fair), least_chunk));
      } while (!group.indices_.claimed().compare_exchange_weak(first, first + size, std::memory_order_relaxed));
      if (!offering && first + size < group.indices_.count && group.runners_.load(std::memory_order_relaxed) < procs)
        offer_spare();

      group.run_(group.indices_.context, first, first + size);
      const nanos ended = monotonic_now();
      adapt_chunk(size, ended - std::exchange(began, ended));
    }
    return false;
  }

  /// A claim may cost a cache miss, so a chunk should be long beside that, and short beside a time slice.
  void adapt_chunk(std::size_t size, nanos took) noexcept {
    constexpr double usual_duration = 40 * microsecond;
    constexpr double least_duration = 2 * microsecond;
    constexpr double fastest_growth = 16;
    const auto items_in = [&](double duration) {
      const double growth = std::min(duration / static_cast<double>(std::max<nanos>(took, 1)), fastest_growth);
      return static_cast<std::size_t>(std::clamp(growth * static_cast<double>(size), 1.0, 1e15));
    };
    usual_chunk = items_in(usual_duration);
    least_chunk = items_in(least_duration);
  }

  static const task_kind this_kind;

  fork_group& group;
  std::size_t usual_chunk = 1;
  std::size_t least_chunk = 1;
  bool begun = false;
};

const task_kind fork_group::runner::this_kind{nullptr, nullptr, nullptr, sizeof(runner)};

void fork_group::start_body() { children_.start_body(create_record<runner>(site_, *this)); }

void fork_group::share_with(fork_join& parent) noexcept {
  sharer_ = &parent;
  runners_.store(1, std::memory_order_relaxed);
  children_.run_beside_parent();
}

task_record& fork_group::create_runner(task_locals* inherited) {
  auto& made = create_record<runner>(site_, *this);
  if (inherited != nullptr) share_locals(*inherited, made);
  children_.initialise(made);
  return made;
}

}  // namespace plait::detail
