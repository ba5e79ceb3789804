// The process's worker threads, as other threads may see them.
#pragma once

#include "scheduler/worker.hpp"

#include <mutex>
#include <vector>

namespace plait::detail {

struct trace_chunk;

struct watched_thread : lowlevel::list_links {
  worker* self = nullptr;
  const std::atomic<int>* marks = nullptr;  // for gdb
  thread_context* context = nullptr;
  std::atomic<std::uint64_t> runs{0};       // while observed, rises as each task and marked call starts or ends
  std::atomic<bool> watchdog_sleeps{true};  // it must wake the watchdog when that next rises

  // Its trace buffer: see recorder.hpp.
  std::atomic<trace_chunk*> chunk{nullptr};
  std::atomic<bool> writing{false};
  std::uint64_t flight_chunk = 0;  // tells its chunk from all others of the flight recorder; zero in a trace
  std::uint64_t dropped = 0;       // since its last chunk
};

extern constinit thread_local watched_thread this_watched_thread;

/// While one exists, no worker's thread starts or ends.
class thread_list {
 public:
  thread_list();
  lowlevel::intrusive_list<watched_thread>& list() const noexcept;

  template <class Visit>
  void for_each(Visit visit) const {
    for (watched_thread* each = list().front(); each != nullptr; each = list().after(*each)) visit(*each);
  }

 private:
  std::scoped_lock<std::mutex> guard_;
};

/// What a worker was doing a moment ago.
struct thread_sample {
  const task_record* task;  // null between tasks; it may have ended since
  std::uint64_t runs;
  pid_t thread;
  int processor;
  bool has_processor;
  bool in_syscall;
};

std::vector<thread_sample> sample_threads(scheduler& owner);

/// The threads of the trace writer and the watchdogs, which wake no task. Each is counted while it surely exists.
class observer_count {
 public:
  struct reading {
    std::int32_t count;
    std::uint32_t changes;  // tells that the count has stayed the same in between
    bool operator==(const reading&) const = default;
  };

  void operator++() noexcept { state_ += change + 1; }
  void operator--() noexcept { state_ += change - 1; }
  reading read() const noexcept {
    const std::uint64_t state = state_;
    return {static_cast<std::int32_t>(state % change), static_cast<std::uint32_t>(state / change)};
  }

 private:
  static constexpr std::uint64_t change = std::uint64_t{1} << 32;
  std::atomic<std::uint64_t> state_{0};
};
extern observer_count observer_threads;

}  // namespace plait::detail
