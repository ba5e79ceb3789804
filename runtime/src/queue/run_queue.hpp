// The runnable tasks of one processor. Each class of work has a queue of its own:
//
//   next     the task that the running one woke last
//   woken    tasks that a socket, a timer or another thread has woken, and the first few that those spawn or wake
//   ready    other tasks, in order
//   offers   fork-join work
//   intake   what was last taken from the global queue
//
// Any thread may look. Tasks are added through `run_queue::owner`, and taken through that or `run_queue::thief`.
#pragma once

#include "config/tuning.hpp"
#include "queue/fork_deque.hpp"
#include "queue/owner_mode.hpp"
#include "queue/ring_buffer.hpp"
#include "queue/runnable.hpp"

#include <cassert>

namespace plait::detail {

enum class source : std::uint8_t { none, woken, ready, offers, intake };

class run_queue {
 public:
  class owner;
  class thief;

  /// Where each queue ended at one moment. What is still before that later on has waited ever since.
  struct mark {
    std::uint32_t woken;
    std::uint32_t ready;
    std::uint32_t intake;
    std::int64_t offers;
  };

  bool has_next() const noexcept { return static_cast<bool>(next_.load(std::memory_order_relaxed)); }
  bool has(source which) const noexcept { return size(which) != 0; }
  bool has_ordinary() const noexcept {
    return has_next() || has(source::ready) || has(source::offers) || has(source::intake);
  }
  bool has_work() const noexcept { return has_ordinary() || has(source::woken); }
  bool is_owner_only() const noexcept { return mode_.is_owner_only(); }

  std::size_t size(source which) const noexcept {
    if (which == source::offers) return static_cast<std::size_t>(std::max<std::int64_t>(offers_.size(), 0));
    return with_ring(*this, which, [](const auto& ring) { return ring.size(); });
  }
  std::size_t size() const noexcept {
    return size(source::woken) + size(source::ready) + size(source::offers) + size(source::intake) +
           (has_next() ? 1 : 0);
  }

  mark mark_ends() const noexcept { return {woken_.tail(), ready_.tail(), intake_.tail(), offers_.bottom()}; }
  /// The most urgent queue that still holds something from before `ends`.
  source waiting_since(const mark& ends) const noexcept {
    if (ring::precedes(woken_.head(), ends.woken)) return source::woken;
    if (!offers_.empty() && offers_.top() < ends.offers) return source::offers;
    if (ring::precedes(intake_.head(), ends.intake)) return source::intake;
    return ring::precedes(ready_.head(), ends.ready) ? source::ready : source::none;
  }

  /// How many ready tasks are left from before `ends`.
  int ready_before(const mark& ends) const noexcept {
    return std::max(static_cast<std::int32_t>(ends.ready - ready_.head()), 0);
  }

  /// See `owner_mode::share`.
  void share() noexcept { mode_.share(); }

 private:
  using ring = ring_buffer<runnable, tuning::ring_capacity>;

  template <class Self, class Use>
  static auto with_ring(Self& self, source which, Use use) noexcept -> decltype(use(self.ready_)) {
    assert(which != source::none && which != source::offers);
    if (which == source::intake) return use(self.intake_);
    return use(which == source::ready ? self.ready_ : self.woken_);
  }

  owner_mode mode_;
  std::atomic<runnable> next_{};
  ring ready_;
  ring woken_;
  ring_buffer<runnable, tuning::transfer_size> intake_;
  fork_deque<runnable, tuning::offer_capacity> offers_;
};

/// For the thread that holds the processor, while its lease is open.
class run_queue::owner {
 public:
  /// Whether no thief can interfere with the next operation.
  bool is_alone() const noexcept { return queue_->mode_.confirm(); }
  bool try_enter_owner_only() const noexcept { return queue_->mode_.try_enter(); }

  runnable take_next() const noexcept {
    const runnable task = queue_->next_.load(std::memory_order_relaxed);
    if (!task) return {};
    if (!is_alone()) return queue_->next_.exchange({}, std::memory_order_acquire);
    queue_->next_.store({}, std::memory_order_relaxed);
    return task;
  }
  void put_next(runnable task) const noexcept {
    assert(!queue_->has_next());
    queue_->next_.store(task, std::memory_order_release);  // a thief that takes it must see the task
  }

  /// False if that queue is full.
  bool push(source to, runnable task) const noexcept {
    if (to == source::offers) return queue_->offers_.push(task);
    return with_ring(*queue_, to, [&](auto& ring) { return ring.push(task); });
  }

  /// The newest offer, or the oldest task of another queue.
  runnable pop(source from) const noexcept {
    const bool alone = is_alone();
    if (from == source::offers) return queue_->offers_.pop(alone);
    return with_ring(*queue_, from, [&](auto& ring) { return ring.pop(alone); });
  }

  /// Takes out one of a queue's newest tasks. Only after `is_alone()` or `try_enter_owner_only()`.
  template <class Wanted>
  bool remove_recent(source from, Wanted is_wanted) const noexcept {
    if (from == source::offers) return queue_->offers_.remove_recent(is_wanted, tuning::transfer_size);
    return with_ring(*queue_, from, [&](auto& ring) { return ring.remove_recent(is_wanted, tuning::transfer_size); });
  }

  /// What is or lately was `distance` behind the front of a ring.
  runnable peek(source in, std::uint32_t distance) const noexcept {
    return with_ring(*queue_, in, [&](auto& ring) { return ring.peek(distance); });
  }
  /// Takes the older half of a ring, or as much of that as fits.
  std::span<runnable> take_half(source from, std::span<runnable> into) const noexcept {
    return into.first(with_ring(*queue_, from, [&](auto& ring) { return ring.take_half(into); }));
  }

  /// Unless `is_alone()`, a thief may be taking it.
  runnable newest_offer() const noexcept { return queue_->offers_.newest(); }
  runnable take_oldest_offer() const noexcept { return queue_->offers_.steal(); }
  /// Counts the offers that have ever been taken from the old end.
  std::int64_t oldest_offer_position() const noexcept { return queue_->offers_.top(); }

 private:
  friend class held_processor;
  explicit owner(run_queue& queue) noexcept : queue_(&queue) {}

  run_queue* queue_;
};

/// For any other thread. While one exists, the owner cannot enter owner-only mode. Take nothing unless `admitted()`.
class run_queue::thief {
 public:
  explicit thief(run_queue& victim) noexcept : queue_(victim) { victim.mode_.add_thief(); }
  thief(const thief&) = delete;
  thief& operator=(const thief&) = delete;
  ~thief() { queue_.mode_.remove_thief(); }

  bool admitted() const noexcept { return !queue_.is_owner_only(); }

  runnable take_next() const noexcept {
    assert(admitted());
    return queue_.has_next() ? queue_.next_.exchange({}, std::memory_order_acquire) : runnable();
  }

  /// Takes the oldest offer, or else the older half of a ring, or as much of that as fits.
  std::span<runnable> take(source from, std::span<runnable> into) const noexcept {
    assert(admitted());
    if (from != source::offers)
      return into.first(with_ring(queue_, from, [&](auto& ring) { return ring.take_half(into); }));
    into.front() = queue_.offers_.steal();
    return into.first(into.front() ? 1 : 0);
  }

  /// Whether a ring begins with a task that has not started.
  bool begins_unstarted(source which) const noexcept {
    return which != source::offers &&
           is_submission(with_ring(queue_, which, [](auto& ring) { return ring.peek(0); }).submission());
  }

 private:
  run_queue& queue_;
};

}  // namespace plait::detail
