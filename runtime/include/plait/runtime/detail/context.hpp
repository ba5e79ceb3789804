// The two structures that inline code shares with the scheduler: a task's record and a thread's context.
//
// A coroutine calls another on the thread's stack, as long as that is shallow. Otherwise, and to return, it names the
// next to run in `thread_context::next`, and whoever resumed it looks there: its caller, or the worker's loop. So the
// stack is bounded under every compiler and optimisation level.
#pragma once

#include <plait/runtime/detail/stamped_site.hpp>
#include <plait/runtime/lowlevel/compiler.hpp>
#include <plait/runtime/spawn_site.hpp>
#include <plait/runtime/wait_reason.hpp>

#include <array>
#include <atomic>
#include <coroutine>
#include <cstddef>
#include <cstdint>
#include <source_location>

namespace plait::detail {

struct bias_slot;
struct task_extras;
struct task_record;

/// Code that runs in a task's name while its coroutine is suspended, such as the retry of an operation.
struct step {
  void (*run)(step&) noexcept;
};

/// A step that a coroutine awaits. A parked task goes on at no other kind.
class awaiting_step : public step {
 public:
  std::coroutine_handle<> coroutine() const noexcept { return coroutine_; }

 protected:
  std::coroutine_handle<> coroutine_;
};

/// Where a task goes on: a coroutine or a step.
class resumption {
 public:
  constexpr resumption() noexcept = default;
  template <class Promise>
  resumption(std::coroutine_handle<Promise> coroutine) noexcept  // NOLINT(*-explicit-*)
      : bits_(reinterpret_cast<std::uintptr_t>(coroutine.address())) {}
  resumption(step& next) noexcept : bits_(reinterpret_cast<std::uintptr_t>(&next) | 1) {}  // NOLINT(*-explicit-*)

  explicit operator bool() const noexcept { return bits_ != 0; }
  bool operator==(const resumption&) const noexcept = default;

  /// Only good for prefetching.
  const void* address() const noexcept { return reinterpret_cast<const void*>(bits_); }
  /// Each is null if this is the other.
  step* as_step() const noexcept { return (bits_ & 1) != 0 ? reinterpret_cast<step*>(bits_ - 1) : nullptr; }
  void* as_frame() const noexcept { return (bits_ & 1) == 0 ? reinterpret_cast<void*>(bits_) : nullptr; }

  void operator()() const noexcept {
    // NOLINTBEGIN(performance-no-int-to-ptr)
    if ((bits_ & 1) == 0) {
      std::coroutine_handle<>::from_address(reinterpret_cast<void*>(bits_)).resume();
    } else {
      auto* next = reinterpret_cast<step*>(bits_ - 1);
      next->run(*next);
    }
    // NOLINTEND(performance-no-int-to-ptr)
  }

 private:
  std::uintptr_t bits_ = 0;
};

/// The bits of `task_record::status`. Any thread may change them, by atomic read-modify-write only.
namespace status {
constexpr std::uint32_t cancelled = 1U << 0;
constexpr std::uint32_t parked = 1U << 1;         // waiting, and in no queue: whoever clears this schedules the task
constexpr std::uint32_t uncancellable = 1U << 2;  // cancellation does not end the present wait
constexpr std::uint32_t epoch = 1U << 3;          // flips when a wait is claimed, which voids its other tickets
constexpr std::uint32_t done = 1U << 4;           // dead; the outcome is in the record
constexpr std::uint32_t joined = 1U << 5;         // somebody waits for `done`, or did until that came
constexpr std::uint32_t taken = 1U << 6;          // a plain job has been claimed, by a worker or by `get()`
constexpr std::uint32_t stoppable = 1U << 7;      // the extras hold a stop source
constexpr std::uint32_t root = 1U << 8;           // created by `spawn`, and so cancelled by shutdown
constexpr std::uint32_t plain = 1U << 9;          // a function with no waits; its `traits` belong to whoever takes it
constexpr std::uint32_t received = 1U << 10;      // its exception has been thrown to a joiner
constexpr std::uint32_t bound = 1U << 11;         // a child whose group has a `binding`
constexpr int reason_shift = 12;
constexpr std::uint32_t reason_mask = 15U << reason_shift;  // of the present wait, or else the last
constexpr std::uint32_t sampled = 1U << 16;                 // its wait in the queue is being timed
constexpr std::uint32_t shielded = 1U << 17;                // inside a `shield`, so `cancelled` is clear
constexpr std::uint32_t cancel_pending = 1U << 18;          // cancelled, which it learns when the shield ends
constexpr std::uint32_t undrained = 1U << 19;  // a root task whose loops `~runtime` does not finish: see drain.hpp
constexpr std::uint32_t abandoned = 1U << 20;  // a root task that outlasted `shutdown`, and is not to start
constexpr std::uint32_t forks = 1U << 21;      // it has run a branch of a `fork_join`, and may have open ones
constexpr std::uint32_t in_tree = 1U << 22;    // it and its joiner are both `joined_unstarted`
constexpr std::uint32_t reference = 1U << 23;  // the count fills the rest; a free record has none

constexpr wait_reason reason_in(std::uint32_t word) noexcept {
  return static_cast<wait_reason>((word & reason_mask) >> reason_shift);
}
}  // namespace status

/// The bits of `task_record::traits`. Only the thread that holds the task changes them.
namespace traits {
constexpr std::uint8_t started = 1U << 0;
constexpr std::uint8_t plain = 1U << 1;             // a function with no waits
constexpr std::uint8_t child = 1U << 2;             // a `child_record`
constexpr std::uint8_t body = 1U << 3;              // the child that its parent runs in its own place
constexpr std::uint8_t interrupted = 1U << 4;       // ended by `plait::cancelled`
constexpr std::uint8_t failed = 1U << 5;            // ended by another exception, which is in `outcome`
constexpr std::uint8_t joined_unstarted = 1U << 6;  // its joiner took it from the queue
constexpr std::uint8_t unwinding = 1U << 7;         // a coroutine has failed, and its caller has not yet resumed
}  // namespace traits

/// How a job of a `thread_pool` calls on its pool.
struct job_hooks {
  bool (*withdraw)(task_record&) noexcept;  // drops it from the queue; false if it has left that already
  void (*await)(task_record&);              // the running task is about to wait for it
  void (*finish)(task_record&) noexcept;    // in place of `announce_end`
};

/// What depends on the type of a task's body.
struct task_kind {
  void (*start)(task_record&) noexcept;    // calls the callable; unused if the task came as a coroutine
  void (*retire)(task_record&) noexcept;   // destroys the callable; null if there is nothing to destroy
  void (*destroy)(task_record&) noexcept;  // destroys the result; null if there is nothing to destroy
  std::uint32_t size;
  const job_hooks* pool = nullptr;  // null unless it is a job of a `thread_pool`
};

/// One task: Go's G. Records come from a pool that shutdown can walk, so there is no list of tasks to maintain.
struct alignas(16) task_record {
  // Not initialised by construction: the walk may read these two while a record is being created.
  std::uint32_t status_word;
  std::uint16_t runtime_id_word;  // zero for a thread that waits outside a task
  bool locked;                    // guards `link` of a root task, and `extras`
  std::uint8_t traits;
  union {
    resumption resume;                                // while alive
    alignas(void*) std::byte outcome[sizeof(void*)];  // a std::exception_ptr once `failed`
  };
  const task_kind* kind;
  stamped_site site;
  void* link;  // a root task's joiner, or a child's `children`
  task_extras* extras;

  task_record() noexcept : resume() {}  // NOLINT(*-member-init, *UninitializedObject)
  std::atomic_ref<std::uint32_t> status() noexcept { return std::atomic_ref(status_word); }
  std::atomic_ref<std::uint16_t> runtime_id() noexcept { return std::atomic_ref(runtime_id_word); }
  bool is_cancelled() noexcept { return (status().load(std::memory_order_acquire) & status::cancelled) != 0; }
};

/// How many awaits that complete at once a task may make before it yields.
constexpr int full_budget = 1024;

/// Frames and records come from size classes up to this.
constexpr std::size_t largest_block = 1024;
constexpr std::size_t block_size_step = 16;
constexpr std::size_t classes_per_use = largest_block / block_size_step + 1;

/// The frames of one size that a thread has freed last. Each begins with the list as it was before, so taking one is a
/// single store. Frames lie in the lowest 2^48 bytes.
class recent_frames {
 public:
  /// It has no room until the thread's cache has used the class.
  constexpr recent_frames() noexcept = default;
  recent_frames(void* newest, std::uint16_t room) noexcept
      : bits_(reinterpret_cast<std::uint64_t>(newest) << 16 | room) {}

  void* newest() const noexcept { return reinterpret_cast<void*>(bits_ >> 16); }  // NOLINT(performance-no-int-to-ptr)
  /// For how many more.
  std::uint16_t room() const noexcept { return static_cast<std::uint16_t>(bits_); }

 private:
  std::uint64_t bits_ = 0;
};

struct thread_context {
  task_record* task = nullptr;       // the task that is running here
  resumption next;                   // what of it runs when the present coroutine returns to the worker
  task_record* successor = nullptr;  // a task that takes over the rest of its slice, without being queued
  int budget = 0;
  std::atomic<bool> yield_requested{false};  // its time slice is over, or it has lost its processor
  bool ended = false;                        // the task's outermost coroutine has finished
  std::atomic<int> locks{0};                 // spin locks held: the timer signal stops no thread that holds one
  std::uint32_t random = 0;
  std::uint16_t submission = 0;   // shared by the tasks that it spawns without a pause; zero begins a new one
  std::uintptr_t call_limit = 0;  // coroutines are called in place only while the stack is above this address
  bias_slot* slot = nullptr;      // null until the thread first has the bias of a `biased_lock`
  std::array<recent_frames, classes_per_use> frames{};

  bool must_pause() const noexcept {
    return budget <= 0 || yield_requested.load(std::memory_order_relaxed) || task->is_cancelled();
  }
};

/// Never inlined: see `this_thread`.
thread_context& find_this_thread() noexcept;

/// A compiler may keep a thread-local's address across `co_await`, where the thread can change. So this computes it in
/// a way that cannot be reused. Code for a shared library must leave that to the dynamic linker.
[[gnu::always_inline]] inline thread_context& this_thread() noexcept {
#if defined(__x86_64__) && defined(__LP64__) && (defined(__PIE__) || !defined(__PIC__))
  thread_context* context = nullptr;
  asm volatile(
      "{movq %%fs:0, %0|mov %0, qword ptr fs:[0]}\n\t"
      "{addq plait_thread_context@gottpoff(%%rip), %0|add %0, qword ptr [rip + plait_thread_context@gottpoff]}"
      : "=r"(context)
      :
      : "cc");
  return *context;
#else
  return find_this_thread();
#endif
}

/// Puts the running task at the back of the queue, to go on at `where`. Touch nothing of the task afterwards.
void requeue(resumption where) noexcept;

/// Makes `callee` the next to run on this thread, or queues the running task there if it has been asked to yield.
void call_next(resumption callee) noexcept;

[[gnu::always_inline]] inline std::uintptr_t stack_address() noexcept {
#if defined(__x86_64__) && defined(__LP64__)
  std::uintptr_t address = 0;  // the builtin would cost every coroutine a frame pointer
  asm volatile("{movq %%rsp, %0|mov %0, rsp}" : "=r"(address));
  return address;
#else
  return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
#endif
}

/// Runs the coroutine `callee` for one that is suspending. True if it has returned to `caller`, which is then to go on.
/// Otherwise the task may already be running elsewhere: touch nothing of it.
template <bool MayYield = true>
[[nodiscard, gnu::always_inline]] inline bool call_in_place(thread_context& thread, resumption callee,
                                                            resumption caller) noexcept {
  if (stack_address() < thread.call_limit || (MayYield && thread.yield_requested.load(std::memory_order_relaxed)))
      [[unlikely]] {
    MayYield ? call_next(callee) : static_cast<void>(thread.next = callee);
    return false;
  }
  std::coroutine_handle<>::from_address(const_cast<void*>(callee.address())).resume();  // NOLINT(*-const-cast)
  if (thread.next != caller) return false;
  thread.next = {};
  return true;
}

/// Records the exception being handled as the end of the running task.
void fail_running_task() noexcept;

}  // namespace plait::detail
