// A runtime's processors, and the threads that wait for one. It locks `pool_state` for each change, and wakes threads
// afterwards. All but `resize` is async-signal-safe.
#pragma once

#include "config/settings.hpp"
#include "os/descriptors.hpp"
#include "processor/pool_state.hpp"
#include "processor/thread_requests.hpp"

#include <deque>
#include <functional>

namespace plait::detail {

class processor_pool {
 public:
  /// `on_loose_work` is called, with no lock held, after a change that may have left work that no worker knows of. Its
  /// argument is null, or a processor that has become idle or retired.
  processor_pool(global_queue& global, nanos time_slice, std::function<void(processor*)> on_loose_work);

  // These take no lock, and may be out of date.
  int procs() const noexcept { return counts_.procs.load(std::memory_order_relaxed); }
  int idle() const noexcept { return counts_.idle.load(std::memory_order_relaxed); }
  int sleepers() const noexcept { return counts_.sleepers.load(std::memory_order_relaxed); }
  int spares() const noexcept { return counts_.spares.load(std::memory_order_relaxed); }
  int preempted() const noexcept { return counts_.preempted.load(std::memory_order_relaxed); }
  bool has_stopped_threads() const noexcept { return counts_.stopped.load(std::memory_order_relaxed) > 0; }
  bool dismissed() const noexcept { return counts_.dismissed.load(std::memory_order_acquire); }
  const pool_counts& counts() const noexcept { return counts_; }

  /// Every processor that there has been, the retired included.
  std::span<processor* const> processors() const noexcept {
    return {processors_.data(), processor_count_.load(std::memory_order_acquire)};
  }
  bool has_several_processors() const noexcept { return processor_count_.load(std::memory_order_relaxed) > 1; }
  /// The sum of their switch counts.
  std::uint32_t total_switches() const noexcept;

  thread_requests& threads() noexcept { return threads_; }
  const thread_requests& threads() const noexcept { return threads_; }
  /// Readable when the monitor must wake.
  int monitor_alarm_fd() const noexcept { return alarm_fd_.get(); }

  /// Calls a member of `pool_state`, and carries out what that leaves to do.
  template <class Change, class... Args>
  auto apply(Change change, Args&&... args) noexcept {
    transaction changing(*this);
    return std::invoke(change, changing.state(), std::forward<Args>(args)...);
  }

  /// Sleeps as a spare until it has a processor. False if the thread may end instead.
  bool acquire(holder& self) noexcept;
  /// For a thread inside a task: sleeps among the stopped threads until it has a processor, or is let run.
  void wait_for_processor(holder& self) noexcept;
  void let_stopped_threads_run() noexcept;

  /// For one thread at a time. Throws `std::bad_alloc`.
  void resize(int procs);
  void dismiss_workers() noexcept;

 private:
  class transaction {
   public:
    explicit transaction(processor_pool& pool) noexcept;
    transaction(const transaction&) = delete;
    transaction& operator=(const transaction&) = delete;
    ~transaction();
    pool_state& state() noexcept { return **state_; }

   private:
    processor_pool& pool_;
    std::optional<guarded<pool_state>::guard> state_;
  };

  pool_counts counts_;
  std::atomic<std::size_t> processor_count_{0};
  std::array<processor*, max_procs> processors_{};
  std::deque<processor> storage_;
  const std::function<void(processor*)> on_loose_work_;
  owned_fd alarm_fd_;
  thread_requests threads_;
  alignas(cache_line) guarded<pool_state> state_;
};

}  // namespace plait::detail
