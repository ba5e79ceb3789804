// A worker thread's side of holding a processor.
//
// Another thread may take the processor whenever the holder's *lease* is closed. The holder opens it with a plain store
// of `depth_`, and then reads `ownership_`. The taker sets `ownership_` to `requested`, issues a heavy fence, and then
// reads `depth_`. At least one sees the other, and both leave `requested` only by compare-and-swap, so they agree on
// the outcome. Nothing that allocates, logs or belongs to the user runs while the lease is open.
#pragma once

#include "os/affinity.hpp"
#include "os/cpu_timers.hpp"
#include "os/fence.hpp"
#include "os/futex.hpp"
#include "processor/processor.hpp"

namespace plait::detail {

/// Holders are reused, and live as long as their runtime, so the monitor may read one whose thread has ended.
class alignas(cache_line) holder : public lowlevel::list_links {
 public:
  explicit holder(bool preemptible) noexcept : preemptible_(preemptible) {}

  // For its own thread. The lease is open for as long as the thread is between tasks.

  /// As the thread starts.
  void attach(thread_context& context) noexcept;
  /// Between tasks.
  held_processor held() const noexcept {
    assert(is_between_tasks());
    return held_processor(has_processor() ? last_processor() : nullptr);
  }
  /// Closes the lease, to run a task or make a batch of socket calls.
  void begin_run(submission_id from) noexcept {
    submission_.store(from, std::memory_order_relaxed);
    close_lease(0);
  }
  held_processor end_run() noexcept { return open_lease(0, between_tasks); }
  /// For a task that spawns many: it is their producer, and not one of the jobs that they wait for.
  void leave_submission() noexcept { submission_.store(no_submission, std::memory_order_relaxed); }
  void set_making_calls(bool making) noexcept { making_calls_.store(making, std::memory_order_relaxed); }

  /// Waits on `wakeup`, for a processor.
  void sleep(std::uint32_t seen, nanos deadline) noexcept {
    steering_.allow(thread_id());
    wakeup_.wait(seen, deadline);
    steering_.end();
  }

  /// Sets how many marked blocking calls it is inside.
  void set_marks(int count) noexcept {
    marks_.store(count, std::memory_order_release);  // see may_lose_processor()
  }
  void set_call_site(std::uint16_t site) noexcept { call_site_.store(site, std::memory_order_relaxed); }
  /// False also while a taker has requested the processor.
  bool surely_has_processor() const noexcept { return ownership_.load(std::memory_order_acquire) == ownership::held; }

  // For any thread, and perhaps out of date.

  bool has_processor() const noexcept { return ownership_.load(std::memory_order_acquire) != ownership::none; }
  /// The processor that it holds, or held last; null if it never had one. Acquire: it may have just been constructed.
  processor* last_processor() const noexcept { return processor_.load(std::memory_order_acquire); }
  /// Acquire: see close_lease().
  bool lease_is_closed() const noexcept { return depth_.load(std::memory_order_acquire) == 0; }
  bool is_between_tasks() const noexcept { return depth_.load(std::memory_order_relaxed) >= between_tasks; }
  bool is_making_calls() const noexcept { return making_calls_.load(std::memory_order_relaxed); }
  const std::atomic<int>& marks() const noexcept { return marks_; }
  bool in_marked_call() const noexcept { return marks_.load(std::memory_order_relaxed) > 0; }
  std::uint16_t call_site() const noexcept { return call_site_.load(std::memory_order_relaxed); }
  /// That of the task that it took from a queue last.
  submission_id submission() const noexcept { return submission_.load(std::memory_order_relaxed); }
  /// Whether the running task has computed past its time slice while other work waited.
  bool is_long() const noexcept { return is_long_.load(std::memory_order_relaxed); }
  bool was_preempted() const noexcept { return was_preempted_.load(std::memory_order_relaxed); }

  pid_t thread_id() const noexcept { return thread_id_.load(std::memory_order_relaxed); }
  nanos cpu_time() const noexcept { return read_clock(cpu_clock_.load(std::memory_order_relaxed)); }
  cpu_timers& timers() noexcept { return timers_; }
  event_count& wakeup() noexcept { return wakeup_; }
  cpu_steering& steering() noexcept { return steering_; }
  /// Whether it may go on without a processor, until its next timer signal.
  bool is_let_run() const noexcept { return let_run_.load(std::memory_order_relaxed); }

 private:
  friend class lease;
  friend class pool_state;

  enum class ownership : std::uint8_t { held, requested, none };
  static constexpr int between_tasks = 1 << 16;

  held_processor open_lease(int outer, int amount) noexcept {
    assert(outer == depth_.load(std::memory_order_relaxed));
    depth_.store(outer + amount, std::memory_order_relaxed);
    light_fence();
    // Acquire: whoever gave us the processor, in receive(), has published it.
    ownership now = ownership_.load(std::memory_order_acquire);
    if (now == ownership::held) [[likely]]
      return held_processor(last_processor());
    // The taker will withdraw if an outer lease is open, or if it may not have the processor. Otherwise concede, unless
    // it has withdrawn.
    const bool conceded =
        now == ownership::requested && outer == 0 && may_lose_processor() &&
        ownership_.compare_exchange_strong(now, ownership::none, std::memory_order_acq_rel, std::memory_order_acquire);
    return held_processor(conceded || now == ownership::none ? nullptr : last_processor());
  }

  void close_lease(int outer) noexcept {
    // Release: a thread that then finds lease_is_closed() sees what we did to the processor.
    depth_.store(outer, std::memory_order_release);
  }

  /// Without preemption, only a thread in a marked call may be left running.
  bool may_lose_processor() const noexcept {
    // Acquire: a taker that sees the mark must see the end of every lease before it.
    return preemptible_ || marks_.load(std::memory_order_acquire) > 0;
  }

  void receive(processor& given) noexcept {
    processor_.store(&given, std::memory_order_release);
    ownership_.store(ownership::held, std::memory_order_release);
  }
  /// The taker's half of the handshake. False if the lease was open.
  bool try_revoke() noexcept;

  const bool preemptible_;
  std::atomic<int> depth_{0};
  std::atomic<ownership> ownership_{ownership::none};
  std::atomic<processor*> processor_{nullptr};
  std::atomic<int> marks_{0};
  std::atomic<std::uint16_t> call_site_{0};
  std::atomic<submission_id> submission_{no_submission};
  std::atomic<bool> making_calls_{false};

  std::atomic<pid_t> thread_id_{0};
  std::atomic<clockid_t> cpu_clock_{0};
  cpu_timers timers_;
  event_count wakeup_;
  cpu_steering steering_;

  // Only `pool_state` uses these, but for the getters above.
  thread_context* context_ = nullptr;
  std::atomic<bool> is_long_{false};
  std::atomic<bool> was_preempted_{false};
  std::atomic<bool> let_run_{false};
  bool is_stopped_ = false;  // it is in the queue of stopped threads
  submission_id counted_in_ = no_submission;
  nanos long_since_ = 0;
  nanos rank_ = 0;  // stopped threads resume in the order of this
  int turns_ = 0;   // how many it has used up in this run
  nanos turn_left_ = 0;
  nanos resumed_at_ = 0;
};

/// For a thread inside a task: keeps its processor, if it has one, from being taken.
class [[nodiscard]] lease {
 public:
  explicit lease(holder& self) noexcept : lease(self, self.depth_.load(std::memory_order_relaxed)) {}
  /// Quicker, for code that only a task's own coroutines call, and so with no other lease open.
  static lease outermost(holder& self) noexcept { return {self, 0}; }
  lease(const lease&) = delete;
  lease& operator=(const lease&) = delete;
  ~lease() { self_.close_lease(outer_); }

  held_processor get() const noexcept { return processor_; }

 private:
  lease(holder& self, int outer) noexcept : self_(self), outer_(outer), processor_(self.open_lease(outer, 1)) {}

  holder& self_;
  int outer_;
  held_processor processor_;
};

}  // namespace plait::detail
