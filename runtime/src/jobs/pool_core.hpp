// The state of a `thread_pool`. One spin lock guards it, and each change ends with `settle`, which restores these:
//
// - While a job is queued and may start, a runner is *spare*: it has no job, and will look at the queue again. A runner
//   that takes a job so starts the next, and a burst of jobs costs at most one wake-up for each slot.
// - A submitter waits only while the queue is full, and a watcher only while its goal is not met.
//
// Most jobs arrive through the *inbox*, which has a lock of its own, so that a submitter and a runner do not share a
// cache line for each job. It is open only while a new job would need no runner started and would fit the queue.
// Runners take all of it at once into the queue, but take jobs from the queue singly: one that blocks holds no other
// back.
#pragma once

#include "jobs/job_queue.hpp"
#include "jobs/runner.hpp"
#include "jobs/shutdown.hpp"
#include "jobs/slot_set.hpp"

#include <mutex>
#include <vector>

namespace plait::detail {

/// Somebody who waits for room in the queue. Whoever makes room queues the job, or refuses it.
struct job_submitter : lowlevel::waiter {
  new_job* job = nullptr;
  job_queue::level level;
  bool refused = false;
};

/// Somebody who waits for jobs to end.
struct pool_watcher : lowlevel::waiter {
  enum class goal : std::uint8_t {
    quiet,     // none runs, and none can start
    empty,     // none runs, and none is queued
    finished,  // the runners have left too, or the jobs have been abandoned
  };
  goal wanted = goal::empty;
};

/// Every member may be used from any thread.
class pool_core {
 public:
  static constexpr std::size_t no_limit = SIZE_MAX;

  /// Throws `std::bad_alloc`.
  pool_core(scheduler& target, std::size_t concurrency, std::size_t queue_limit);

  // For submitters.

  /// False if the inbox is closed. The job must have the default priority.
  bool try_post(job_entry& job) noexcept;
  /// Queues or refuses the job. Failing that, it returns false, and with `enlist` has listed `who`.
  bool offer(job_submitter& who, bool may_exceed_limit, bool enlist) noexcept;
  void delist(job_submitter& who) noexcept;
  /// Counts a job that is to come against the limit, or returns why it cannot.
  std::error_code reserve() noexcept;
  /// Ends a reservation, with its job unless `who` is null.
  void end_reservation(job_submitter* who) noexcept;

  // For runners.

  /// Returns a job with its slot for a spare runner, or null. The runner has left the pool if the job is not plain, or
  /// if there is none and it `leaves`.
  job_entry* take(runner& self, bool leaves) noexcept;
  /// The same for one that has run a job. It becomes spare unless it `goes_on` and a job is at hand.
  job_entry* take_next(runner& self, bool holds_slot, bool goes_on) noexcept;
  /// Runs a plain job to its end. False if its slot stays with a job that shared it.
  bool run_here(job_entry& job) noexcept;
  /// Whether a spare runner should look again. It takes no lock.
  bool has_news() const noexcept {
    return inbox_.count.load(std::memory_order_relaxed) != 0 || has_news_.load(std::memory_order_relaxed);
  }

  // For a job's hooks.

  /// Drops a job that the caller has claimed.
  void drop(job_entry& job) noexcept;
  /// Starts `job` in the slot of `lender`, which waits for it, unless it has been claimed.
  void lend_slot(job_entry& lender, job_entry& job) noexcept;
  /// The end of a job that ran as a task of its own.
  void finish(job_entry& job) noexcept;

  // For the `thread_pool`.

  /// True if the goal is met. Otherwise, with `enlist`, it has listed `who`.
  bool watch(pool_watcher& who, bool enlist) noexcept;
  void delist(pool_watcher& who) noexcept;
  void set_paused(bool paused) noexcept;
  /// Throws `std::bad_alloc`.
  void resize(std::size_t concurrency);
  std::size_t purge() noexcept;
  /// It never goes back to an earlier stage. Once it has returned from `closed`, only jobs touch the scheduler.
  void advance_to(pool_stage next) noexcept;

  struct counts {
    std::size_t queued;
    std::size_t running;
    std::size_t concurrency;
    bool paused;
    pool_stage stage;
  };
  counts read() noexcept;
  bool is_caller_inside() const noexcept;

  /// For the child of a `fork`, which has none of the pool's threads. It then takes no jobs.
  void mark_inherited() noexcept;
  bool is_inherited() const noexcept { return inherited_; }

  pool_listing listing;

 private:
  class change;

  // These need the lock.
  bool may_start() const noexcept { return !paused_ && slots_.taken() < concurrency_; }
  bool has_room() const noexcept { return queue_.size() + reserved_ < queue_limit_; }
  bool accepts_from_caller() const noexcept;
  bool has_reached(pool_watcher::goal wanted) const noexcept;
  /// Each moves the inbox's jobs to the queue.
  void collect() noexcept;
  void close_inbox() noexcept;
  void open_inbox_if_safe() noexcept;
  void accept(job_submitter& who) noexcept;
  void choose_runner(change& locked) noexcept;
  job_entry* start_first(runner& self, change& locked) noexcept;
  void retire(runner& self) noexcept;
  void settle(change& locked) noexcept;
  void wake_waiters(lowlevel::wake_list& wakes) noexcept;

  /// Before the end of a job is announced. True if the caller must give its slot back afterwards.
  bool leave_slot(job_entry& job) noexcept { return !job.shares_slot || leave_shared_slot(job); }
  bool leave_shared_slot(job_entry& job) noexcept;
  void start_as_task(job_entry& job) noexcept;
  void finish_dropping(job_list& jobs, std::size_t count) noexcept;

  scheduler& scheduler_;
  const std::size_t queue_limit_;
  const std::size_t cpus_;  // as many runners may linger; zero in a simulation, or with one CPU
  bool inherited_ = false;
  std::atomic<int> launching_{0};  // runners that have been chosen under the lock, and are not queued yet

  struct alignas(cache_line) {
    lowlevel::spin_lock lock;  // taken after `lock_`
    std::size_t room = 0;      // how many more jobs it takes
    std::atomic<std::size_t> count{0};
    job_list jobs;
  } inbox_;

  alignas(cache_line) std::atomic<bool> has_news_{false};

  alignas(cache_line) lowlevel::spin_lock lock_;
  pool_stage stage_ = pool_stage::open;
  bool paused_ = false;
  bool inbox_is_open_ = false;
  bool lingering_pays_ = false;
  std::size_t concurrency_ = 0;
  std::size_t runners_out_ = 0;
  std::size_t spares_ = 0;
  std::size_t reserved_ = 0;
  std::size_t dropping_ = 0;  // out of the queue, but their callables may still exist
  nanos idle_since_ = 0;      // of the last runner to leave for want of jobs
  lowlevel::wait_list<job_submitter> submitters_;
  lowlevel::wait_list<pool_watcher> watchers_;
  job_queue queue_;
  lowlevel::intrusive_list<runner> idle_runners_;
  slot_set slots_;

  std::mutex resize_mutex_;
  std::vector<runner::owner> runners_;  // guarded by `resize_mutex_`
};

/// Holds the lock, settles the pool before leaving it, and then does what must not be done under it.
class [[nodiscard]] pool_core::change {
  /// Destroyed after the lock has been left.
  struct follow_up {
    explicit follow_up(pool_core& changed) noexcept : pool(changed) {}
    follow_up(const follow_up&) = delete;
    follow_up& operator=(const follow_up&) = delete;
    ~follow_up() {
      if (to_launch == nullptr) return;
      to_launch->launch(pool.scheduler_, launch_as);
      pool.launching_.fetch_sub(1, std::memory_order_release);  // see advance_to()
    }

    pool_core& pool;
    runner* to_launch = nullptr;
    task_class launch_as = task_class::woken;
    lowlevel::wake_list wakes;
    job_queue::level emptied;
  };

 public:
  explicit change(pool_core& pool) noexcept : later(pool), guard_(pool.lock_) {}
  change(const change&) = delete;
  change& operator=(const change&) = delete;
  ~change() { later.pool.settle(*this); }

  follow_up later;

 private:
  lowlevel::spin_guard guard_;
};

}  // namespace plait::detail
