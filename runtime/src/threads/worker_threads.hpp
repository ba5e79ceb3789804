// Creates and joins a runtime's worker threads. After the first ones, a thread of its own does that, and nothing else:
// it keeps a reserve of spares, because creating one can take long just when it is needed.
#pragma once

#include <pthread.h>

#include "scheduler/worker.hpp"
#include "threads/job_thread.hpp"

#include <csignal>
#include <deque>
#include <mutex>

namespace plait::detail {

class worker_threads {
 public:
  /// It starts `upkeep` along with the reserve, and calls `on_departure` after joining threads.
  worker_threads(scheduler& shared, job_thread& upkeep, std::function<void()> on_departure);

  /// Creates the first workers, and then its own thread. Throws `std::system_error`; `stop` must follow in any case.
  void start();
  /// Joins every worker, which must have been dismissed. Calls `on_delay` once if one takes longer than `patience`.
  void stop(nanos patience, void (*on_delay)()) noexcept;

  bool includes_this_thread() const noexcept;

  /// Since when a thread has been in the making; `never` if none is.
  nanos creating_since() const noexcept { return creating_since_.load(std::memory_order_relaxed); }

  /// Logs that threads have run out, if they have and that has not been logged yet.
  void log_shortage() noexcept;

  /// That of the calling worker.
  static worker_threads& of_this_thread() noexcept;
  /// For a task that is about to pin a thread: sees that another remains, and creates it if need be. Throws
  /// `std::system_error`.
  void add_pinned();
  void remove_pinned() noexcept;

 private:
  struct record {
    explicit record(worker_threads& from) noexcept : owner(from), body(from.shared_) {}

    worker_threads& owner;
    worker body;
    pthread_t thread{};
    bool joinable = false;
    std::atomic<bool> ended{false};
  };

  void run() noexcept;
  void run_worker(record& own) noexcept;
  std::error_code create_worker() noexcept;
  /// Each is false if it must be tried again soon.
  bool supply_threads(bool requested) noexcept;
  bool join_departed() noexcept;
  /// False if the caller is the last thread that pinned work has left.
  bool may_leave() noexcept;
  void warn_once(std::error_code refusal) noexcept;
  int count() const noexcept { return requests_.threads(); }

  scheduler& shared_;
  thread_requests& requests_;
  job_thread& upkeep_;
  const std::function<void()> on_departure_;
  const int max_threads_;
  sigset_t signal_mask_{};  // that of the thread which created the runtime
  std::size_t stack_size_ = 0;

  std::atomic<int> arriving_{0};
  std::atomic<int> departed_{0};
  std::atomic<int> pinned_{0};
  std::atomic<int> unpinned_{0};  // workers that are neither set aside nor leaving; never less than 1 once started
  std::atomic<nanos> creating_since_{never};
  static constexpr int no_shortage = -1;
  std::atomic<int> shortage_{no_shortage};  // the system's error, or zero for `max_threads`
  std::atomic<bool> stopping_{false};

  std::mutex records_mutex_;
  std::deque<record> records_;
  bool unmet_request_ = false;
  bool warned_ = false;
  std::thread thread_;
};

}  // namespace plait::detail
