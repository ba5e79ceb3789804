// A worker, Go's M: a thread that runs tasks while it holds a processor.
//
// The monitor may take the processor whenever the worker is outside its *bracket*. The worker opens the bracket with a
// plain store of `depth`, and then reads `grip`. The monitor sets `grip` to `asked`, issues a heavy fence, and then
// reads `depth`. At least one sees the other, and both leave `asked` only by compare-and-swap, so they agree on the
// outcome. Nothing that allocates, logs or belongs to the user runs inside the bracket.
#pragma once

#include <pthread.h>

#include "processor.hpp"
#include "system.hpp"

#include <bit>

namespace plait::detail {

class scheduler;
class simulation;
struct lane;

/// The runtime's own access to `this_thread()`, for functions that no coroutine can inline.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local thread_context current;

enum class grip_state : std::uint8_t { held, asked, taken };

/// What a worker remembers of its thefts.
struct theft_history {
  nanos rest = 0;        // how long it naps before it looks for work again
  nanos pays_after = 0;  // when its last theft will have been worth the trouble; zero if that has been judged
  nanos stole_at = 0;
  std::uint32_t queue_seen = 0;  // how many tasks the victim had then
  nanos abstinence = 0;          // how long after that it leaves a busy processor's tasks alone
  bool eager = true;             // spinning has lately found work
  const processor* last_victim = nullptr;
  std::uint32_t last_victim_tick = 0;
};

/// Records are reused and live as long as the runtime, so the monitor may read one whose thread has gone.
class alignas(cache_line) worker : public lowlevel::list_links {
 public:
  /// The `depth` of a worker that is between tasks.
  static constexpr int scheduling = 1 << 16;

  worker(scheduler& runtime, std::uint16_t id, bool preemption) noexcept
      : owner(runtime), runtime_id(id), preemptible(preemption) {}

  /// The thread's whole life.
  void run() noexcept;

  /// Opens the bracket, and gives the processor, or null if there is none.
  processor* enter(int amount = 1) noexcept {
    const int outer = depth.load(std::memory_order_relaxed);
    depth.store(outer + amount, std::memory_order_relaxed);
    light_fence();
    // Acquire: whoever gave us the processor, in handoff::give(), has published it.
    grip_state now = grip.load(std::memory_order_acquire);
    if (now == grip_state::held) [[likely]]
      return held_.load(std::memory_order_relaxed);
    // The monitor will withdraw if an outer bracket is open, or if it may not have the processor. Otherwise concede,
    // unless it has withdrawn.
    if (now == grip_state::asked && outer == 0 && may_lose_processor() &&
        grip.compare_exchange_strong(now, grip_state::taken, std::memory_order_acq_rel, std::memory_order_acquire)) {
      return nullptr;
    }
    return now == grip_state::taken ? nullptr : held_.load(std::memory_order_relaxed);
  }

  void leave(int amount = 1) noexcept {
    // Release: a monitor that reads zero in handoff::retake() passes on what we did to the processor.
    depth.store(depth.load(std::memory_order_relaxed) - amount, std::memory_order_release);
  }

  /// Without preemption, only a thread in a marked call may be left running.
  bool may_lose_processor() const noexcept {
    // Acquire: a monitor that sees the mark of enter_syscall() must see the end of every bracket before it.
    return preemptible || syscall_depth.load(std::memory_order_acquire) > 0;
  }
  bool has_processor() const noexcept { return grip.load(std::memory_order_acquire) != grip_state::taken; }
  /// The processor that it holds, or held last; null if it never had one.
  processor* last_processor() const noexcept { return held_.load(std::memory_order_relaxed); }
  void receive(processor& given) noexcept {
    held_.store(&given, std::memory_order_relaxed);
    grip.store(grip_state::held, std::memory_order_release);
  }

  scheduler& owner;
  const std::uint16_t runtime_id;
  const bool preemptible;

  std::atomic<int> depth{0};
  std::atomic<grip_state> grip{grip_state::taken};
  std::atomic<int> syscall_depth{0};
  std::atomic<std::uint8_t> site{0};    // a hash of where the running task was spawned
  std::atomic<bool> performing{false};  // it is making a batch of calls, which cannot block

  // Set by the thread before it first has a processor.
  std::atomic<pid_t> thread_id{0};
  std::atomic<clockid_t> cpu_clock{0};
  thread_context* context = nullptr;  // others use it only under the lock of `handoff`, while it holds a processor

  // Under the lock of `handoff`.
  std::atomic<bool> preempted{false};  // its task has lost a processor while computing, and takes turns with others
  bool queued = false;                 // it is in line for a processor
  bool indebted = false;               // its preemption counts in the debt
  bool has_computed = false;           // it has been preempted since it last was a spare
  nanos turn_used = 0;
  nanos turn_began = 0;
  std::atomic<bool> released{false};  // it may go on without a processor, until the next signal
  event_count wakeup;
  timer_t signal_timer{};
  bool has_signal_timer = false;
  bool signal_armed = false;

  // For the thread itself.
  bool has_been_spare = false;
  lane* pin = nullptr;                    // it runs only the tasks that are pinned here
  const task_record* admitted = nullptr;  // the last that it took from the backlog

  // For the steward.
  pthread_t thread{};
  bool joinable = false;
  std::atomic<bool> gone{true};

 private:
  /// Null if the worker has given up or lost the processor, or wants to start over.
  task_record* next_task(processor& home) noexcept;
  task_record* find_task(processor& home) noexcept;
  bool take_global(processor& home) noexcept;
  task_record* take_backlog(processor& home) noexcept;
  void pace_backlog(processor& home, nanos now) noexcept;
  task_record* do_chores(processor& home) noexcept;
  void execute(task_record& first, int budget = full_budget) noexcept;
  processor* come_back() noexcept;
  void perform(call_batch& calls) noexcept;
  void poll(lowlevel::wake_list& wakes, std::size_t most = task_ring::half) noexcept;
  template <class Source>
  bool queue_urgent(processor* home, Source next) noexcept;
  bool queue_woken(processor* home, lowlevel::wake_list& wakes) noexcept;
  void sleep(processor& home) noexcept;
  void stop_searching() noexcept;

  task_record& next_pinned_task() noexcept;
  /// One step of a simulated runtime, in place of `next_task` and `execute`.
  void simulate(processor& home, simulation& world) noexcept;
  static void call_hook(const std::function<void()>& hook) noexcept;

  // In stealing.cpp.
  bool search(processor& home) noexcept;
  bool start_searching(bool expecting) noexcept;
  bool steal_from_any(processor& home, bool& declined) noexcept;
  bool steal_from(processor& victim, processor& home) noexcept;
  bool nap(processor& home) noexcept;
  bool retreat(processor& home) noexcept;

  std::atomic<processor*> held_{nullptr};
  nanos backlog_taken_at_ = 0;  // zero once that task has been judged
  bool searching_ = false;
  bool fed_from_outside_ = false;  // its last work came through the global queue, so more may follow
  theft_history thefts_;
};

/// Keeps the monitor from taking the worker's processor, if it has one.
class [[nodiscard]] bracket {
 public:
  explicit bracket(worker& self) noexcept : self_(self), processor_(self.enter()) {}
  bracket(const bracket&) = delete;
  bracket& operator=(const bracket&) = delete;
  ~bracket() { self_.leave(); }

  processor* get() const noexcept { return processor_; }

 private:
  worker& self_;
  processor* processor_;
};

inline std::uint8_t site_of(const task_record& task) noexcept {
  const auto mixed = reinterpret_cast<std::uintptr_t>(task.kind) ^ std::bit_cast<std::uintptr_t>(task.site) << 16;
  return static_cast<std::uint8_t>(mixed * 0x9E3779B97F4A7C15 >> 56);
}

}  // namespace plait::detail
