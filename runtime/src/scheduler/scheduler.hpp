// What the workers of one runtime share. It has no thread of its own.
#pragma once

#include "scheduler/alertness.hpp"
#include "scheduler/registry.hpp"
#include "scheduler/root_count.hpp"
#include "scheduler/searchers.hpp"
#include "simulation/simulation.hpp"

#include <memory>

namespace plait::detail {

/// The stages of a runtime's life, in order. It may skip some.
enum class life_stage : std::uint8_t {
  running,
  draining,   // new root tasks begin cancelled, but loops of plain calls are finished
  stopping,   // the same, without that exception
  closed,     // new root tasks are refused
  inherited,  // this is a forked child's copy: it has no threads, and its descriptors are the parent's
};

/// Every member may be used from any thread.
class scheduler {
 public:
  /// Throws `std::system_error` or `std::bad_alloc`.
  explicit scheduler(settings given);

  const settings& config() const noexcept { return config_; }
  std::uint16_t id() const noexcept { return entry_.id(); }
  std::uint64_t serial() const noexcept { return entry_.serial(); }
  /// Null unless the runtime is a simulated one.
  simulation* simulated() const noexcept { return simulation_.get(); }

  processor_pool& pool() noexcept { return pool_; }
  global_queue& global() noexcept { return global_; }
  /// Deferred calls whose processor has fallen idle.
  call_batch& stray_calls() noexcept { return stray_calls_; }
  reactor& events() noexcept { return events_; }
  searchers& searching() noexcept { return searchers_; }
  root_count& roots() noexcept { return roots_; }
  alertness& alert() noexcept { return alertness_; }

  life_stage stage() const noexcept { return stage_.load(std::memory_order_relaxed); }
  bool stopping() const noexcept { return stage() != life_stage::running; }
  bool is_inherited() const noexcept { return stage() == life_stage::inherited; }
  /// Never goes back. For one thread at a time.
  void advance_to(life_stage next) noexcept {
    stage_.store(std::max(stage(), next), std::memory_order_relaxed);
    roots_.evict_residents();
  }
  /// Throws `std::logic_error` if the runtime is inherited.
  void require_own() const;
  /// The same, and `std::system_error` if it is closed.
  void require_open() const;
  [[noreturn]] static void throw_shut_down();

  /// For one thread at a time. Throws `std::bad_alloc`.
  void resize(int procs);

  /// Queues a task from a thread with no processor here, and keeps the runtime alive meanwhile. It counts a `new_root`.
  void inject(runnable task, task_class as, bool new_root = false) noexcept;

  /// For whoever receives the reactor's alarm: ends the waits that are due. True if the caller must search, or wake a
  /// searcher.
  bool handle_alarm(lowlevel::wake_list& wakes) noexcept;

  /// Whether the alarm has expired, or sockets have gone unpolled for `interval`.
  bool poll_is_due(nanos now, nanos interval) const noexcept {
    return events_.alarm_time() <= now ||
           (events_.poller() != nullptr && now - last_poll_.load(std::memory_order_relaxed) >= interval);
  }
  void note_poll(nanos now) noexcept { last_poll_.store(now, std::memory_order_relaxed); }

  bool background_is_due(nanos now) const noexcept { return now >= background_due_.load(std::memory_order_relaxed); }
  void set_background_due(nanos when) noexcept { background_due_.store(when, std::memory_order_relaxed); }

  /// What waits for the processor of the thread `self`, apart from events that are still in the reactor.
  demand queued_demand(processor& subject, const holder& self, nanos now) noexcept;

 private:
  /// Moves the work of a processor without a holder to the shared queues.
  void share_out(processor& vacated) noexcept;

  const settings config_;
  const std::unique_ptr<simulation> simulation_;
  std::atomic<life_stage> stage_{life_stage::running};
  alertness alertness_;
  global_queue global_{config_.time_slice};
  alignas(cache_line) call_batch stray_calls_;
  alignas(cache_line) std::atomic<nanos> last_poll_{0};
  std::atomic<nanos> background_due_{0};
  reactor events_;
  processor_pool pool_;
  searchers searchers_{pool_, global_, stray_calls_, events_};
  root_count roots_{pool_};
  registration entry_;  // last, so that the visitors have left before anything else is destroyed
};

}  // namespace plait::detail
