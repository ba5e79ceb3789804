// What the workers of one runtime share.
//
// The rule of waking: while a task is queued and a processor is idle, some worker is *searching*. Whoever queues a task
// fences, and rings the bell if nobody is. The last to stop searching fences, and then looks at every queue again.
#pragma once

#include "global_queue.hpp"
#include "handoff.hpp"
#include "monitor.hpp"
#include "observe/observers.hpp"
#include "settings.hpp"
#include "steward.hpp"
#include "waiting_room.hpp"

#include <memory>
#include <mutex>

namespace plait::detail {

/// A runtime's entry in the process's table, through which a task's record finds it.
class registration {
 public:
  explicit registration(scheduler& owner);
  registration(const registration&) = delete;
  registration& operator=(const registration&) = delete;
  ~registration();

  static scheduler& find(std::uint16_t id) noexcept;

  std::uint16_t id = 0;  // never zero; reused
  std::uint64_t serial = 0;
};

class scheduler {
 public:
  explicit scheduler(settings given);
  scheduler(const scheduler&) = delete;
  scheduler& operator=(const scheduler&) = delete;
  ~scheduler();

  std::uint16_t id() const noexcept { return entry_.id; }
  std::uint64_t serial() const noexcept { return entry_.serial; }
  int procs() const noexcept { return procs_.load(std::memory_order_relaxed); }
  bool stopping() const noexcept { return stopping_.load(std::memory_order_relaxed); }

  /// Every processor that there has been, the dead included.
  std::span<processor* const> processors() const noexcept {
    return {processors_.data(), processor_count_.load(std::memory_order_acquire)};
  }

  /// Zero means the default, which then follows the quota.
  void set_procs(int count);
  void follow_quota() noexcept;

  /// Queues a task on the processor that the caller holds, and wakes nobody.
  void push(processor& home, task_record& task) noexcept {
    while (!home.ring.push(&task)) [[unlikely]]
      overflow(home);
  }
  void push_new(processor& home, task_record& task) noexcept {
    if (++home.spawn_streak > 2 * processor::batch_size) [[unlikely]] {
      home.spawn_streak = processor::batch_size;
      overflow(home);
    }
    push(home, task);
  }
  void push_next(processor& home, task_record& task) noexcept {
    if (task_record* displaced = home.take_run_next(home.gate.alone())) push(home, *displaced);
    // Release: a thief that takes it must see the task.
    home.run_next.store(&task, std::memory_order_release);
  }
  void push_fork(processor& home, task_record& task) noexcept;

  /// Follows the queueing of work by the holder of a processor.
  void notify(processor& home) noexcept {
    if (home.gate.alone()) return;
    light_fence();  // pairs with the heavy one in resize()
    if (processor_count_.load(std::memory_order_relaxed) > 1) wake_searcher();
  }
  void wake_searcher() noexcept {
    full_fence();
    if (searching() == 0 && hands.idle() > 0) ring_for_searcher();
  }

  /// Queues a task from a thread with no processor here, and keeps the runtime alive meanwhile. It counts a `new_root`.
  void inject(task_record& task, bool new_root) noexcept;
  /// Moves the work of a processor that has no holder, or that the caller holds, to the shared queues.
  void share_out(processor& from) noexcept;
  bool needs_searcher() const noexcept { return std::ranges::any_of(processors(), &processor::needs_searcher); }
  bool has_shared_work() const noexcept {
    return !global.empty() || !stray_calls.empty() || (!backlog.empty() && hands.backlog_is_open());
  }

  int searching() const noexcept { return searching_.load(std::memory_order_relaxed); }
  void add_searchers(int change) noexcept { searching_.fetch_add(change, std::memory_order_seq_cst); }

  /// For whoever hears the alarm.
  void expire_timers(lowlevel::wake_list& wakes) noexcept;

  /// Counts root tasks. The processor is the caller's, or null.
  void count_finished(processor* home, std::uint64_t count) noexcept {
    // Release: all_finished() must then see the spawning of these tasks, and of those that they spawned.
    if (home != nullptr)
      return home->finished.store(home->finished.load(std::memory_order_relaxed) + count, std::memory_order_release);
    finished_elsewhere_.fetch_add(count, std::memory_order_release);
  }
  /// How many root tasks have been spawned, and how many of those have finished.
  std::pair<std::uint64_t, std::uint64_t> root_tasks() const noexcept;
  void wait_idle() noexcept;
  /// For a worker that has run out of tasks.
  void report_if_idle() noexcept;

  const settings chosen;

 private:
  registration entry_;
  std::atomic<int> procs_{0};
  std::atomic<bool> stopping_{false};
  std::atomic<std::size_t> processor_count_{0};
  std::array<processor*, max_procs> processors_{};

 public:
  global_queue global{chosen.procs};
  shared_queue backlog;  // see handoff.hpp
  alignas(cache_line) call_batch stray_calls;
  std::atomic<bool> global_is_urgent{false};  // a timer or socket has woken some of its tasks
  std::atomic<nanos> last_poll{0};
  std::atomic<int> pinned_threads{0};
  std::atomic<nanos> backlog_due{0};  // when it next gets a turn ahead of other work
  waiting_room room{chosen.procs, serial()};
  handoff hands{*this};
  steward crew;
  monitor watchman{*this};
  observers watch;

 private:
  /// Moves the older half of the ring to the global queue.
  void overflow(processor& home) noexcept;
  void ring_for_searcher() noexcept;
  bool all_finished() const noexcept;
  void resize(int count);
  void stop_threads() noexcept;

  alignas(cache_line) std::atomic<int> searching_{0};  // a bell that nobody has heard yet counts as one
  alignas(cache_line) std::atomic<int> visitors_{0};
  alignas(cache_line) std::atomic<std::uint64_t> finished_elsewhere_{0};
  std::atomic<int> idle_waiters_{0};
  event_count became_idle_;

  std::mutex resize_mutex_;
  bool follows_quota_;
  std::deque<processor> processor_storage_;
};

}  // namespace plait::detail
