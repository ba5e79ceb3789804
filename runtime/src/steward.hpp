// The thread that does what the monitor must not, because it could stall behind a lock that a stopped thread holds:
// making and joining threads, logging, reading the cgroup's quota and giving memory back.
#pragma once

#include "worker.hpp"

#include <csignal>
#include <deque>
#include <mutex>
#include <thread>

namespace plait::detail {

class steward {
 public:
  steward(scheduler& owner, int max_threads);

  /// Makes the first workers, and then its own thread. Throws `std::system_error`; `stop` must follow in any case.
  void start(int workers);
  /// Joins every worker, which must have been dismissed.
  void stop() noexcept;

  // These are async-signal-safe.

  /// Work is waiting for a thread.
  void need_thread() noexcept;
  /// Spares are likely to be needed soon.
  void want_spares(int count) noexcept;
  /// Asks for the housekeeping, now or `after` a delay.
  void tidy_up(nanos after) noexcept;
  /// Has the steward call `handoff::jog_kernel` often until then. The monitor cannot: it may be the one passed over.
  void jog_until(nanos end) noexcept;
  /// For a worker: its thread has come to look for a processor, or is about to end.
  void note_arrival() noexcept;
  void note_departure(worker& self) noexcept;

  /// For a spare that would end. False if it must stay, as the last thread that pinned work has left.
  bool may_retire() noexcept;

  /// For a task that is about to pin a thread: sees that another remains, and makes it if need be.
  std::error_code set_thread_aside() noexcept;
  void take_thread_back() noexcept { ++unpinned_; }

  /// Workers that have been made and not joined.
  int threads() const noexcept { return threads_; }
  /// Since when a thread has been in the making; `never` if none is.
  nanos creating_since() const noexcept { return creating_since_.load(std::memory_order_relaxed); }

 private:
  void run() noexcept;
  std::error_code make_worker() noexcept;
  /// False if the system refused a thread.
  bool supply_threads() noexcept;
  void join_departed() noexcept;
  void warn_once(std::error_code refusal) noexcept;

  scheduler& owner_;
  const int max_threads_;
  sigset_t worker_signal_mask_{};  // that of the thread which made the runtime

  event_count requests_;
  std::atomic<bool> needed_{false};
  std::atomic<int> spares_wanted_{0};
  std::atomic<int> arriving_{0};
  std::atomic<int> departed_{0};
  std::atomic<nanos> tidy_at_{never};
  std::atomic<nanos> jog_until_{0};
  std::atomic<nanos> creating_since_{never};
  std::atomic<bool> stopping_{false};

  std::atomic<int> unpinned_{0};  // workers that are neither set aside nor retiring; never less than 1 once started
  std::mutex workers_mutex_;      // for making and joining them
  std::deque<worker> workers_;
  std::atomic<int> threads_{0};
  bool warned_ = false;
  std::thread thread_;
};

/// Starts a thread of the runtime's own, which takes none of the program's signals.
std::thread start_service_thread(void (*body)(void*), void* argument);

}  // namespace plait::detail
