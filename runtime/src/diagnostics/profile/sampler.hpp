// Takes the samples of CPU time.
//
// Each thread has a timer on its own CPU time, which sends the preemption signal. The handler unwinds nothing, since an
// unwinder takes locks, and follows tables that are wrong while an exception lands. It copies the registers, the stack
// and the chain of awaits into a ring, and leaves the rest to the thread that drains that.
#pragma once

#include "diagnostics/profile/task_glimpse.hpp"
#include "os/futex.hpp"

#include <csignal>
#include <functional>
#include <memory>
#include <optional>
#include <unordered_map>

namespace plait::detail {

struct cpu_sample {
  std::uint32_t periods = 0;  // more than one if the signal came late
  std::uintptr_t pc = 0;
  std::array<std::uint64_t, 32> registers{};  // by their numbers in DWARF
  std::size_t register_count = 0;
  task_glimpse task;

  std::uintptr_t loop_stack = 0;  // where the task's native frames end; zero outside a task
  std::uintptr_t stack_begin = 0;
  std::size_t stack_size = 0;
  std::array<std::byte, memory_reader::most_at_once> stack;  // not initialised, so that only what is used takes memory
};

struct sample_ring;

/// A process has at most one. Threads: one at a time.
class sampler {
 public:
  /// Throws `std::system_error` if the system, or the program's own use of the signal, does not allow it.
  explicit sampler(nanos period);
  sampler(const sampler&) = delete;
  sampler& operator=(const sampler&) = delete;
  ~sampler();

  /// Signalled when a worker has started, and when the ring is filling up.
  static event_count& news() noexcept;

  /// Starts the timers of new workers.
  void cover_workers();
  /// Starts those of the program's other threads that are computing, and deletes those of threads that have ended.
  void cover_other_threads();
  void stop_timers() noexcept;

  /// Returns the periods for which the ring has had no room since the last call.
  std::uint64_t drain(const std::function<void(const cpu_sample&)>& visit);

 private:
  struct thread_timer {
    std::optional<timer_t> timer;
    nanos cpu_time = 0;  // at the last look
  };

  /// Zero, or else the `errno`.
  int start_timer(pid_t thread, thread_timer& entry) noexcept;
  void start_timer_or_warn(pid_t thread, thread_timer& entry);

  nanos period_;
  nanos phase_ = 0;
  bool has_warned_ = false;
  std::unique_ptr<sample_ring> ring_;
  std::unordered_map<pid_t, thread_timer> threads_;
};

}  // namespace plait::detail
