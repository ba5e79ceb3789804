// What the runtime has lately seen of tasks that keep their threads. Watching closely costs a few percent, so it does
// that only while such tasks are about. Any thread may use this, and so may a signal handler.
#pragma once

#include "config/tuning.hpp"

#include <algorithm>
#include <array>
#include <mutex>

namespace plait::detail {

class alertness {
 public:
  alertness() noexcept = default;
  alertness(const alertness&) = delete;
  alertness& operator=(const alertness&) = delete;
  ~alertness();

  /// A round of tasks took longer than a time slice, for whatever reason, and work had to wait. The monitor stays awake
  /// to find out why. True if it may not have been.
  bool note_delay(nanos now) noexcept {
    return delayed_until_.exchange(now + tuning::monitor_memory, std::memory_order_relaxed) < now;
  }
  bool saw_delay(nanos now) const noexcept { return now < delayed_until_.load(std::memory_order_relaxed); }

  /// A task computed while woken work waited. The workers' timers run.
  void note_computing(nanos now) noexcept {
    const nanos until = std::max(computing_until_.load(std::memory_order_relaxed), now) + tuning::timers_per_delay;
    computing_until_.store(std::min(until, now + tuning::long_task_memory), std::memory_order_relaxed);
  }
  bool saw_computing(nanos now) const noexcept { return now < computing_until_.load(std::memory_order_relaxed); }

  /// A task blocked without a mark while other work waited. The monitor looks often.
  void note_blocking(nanos now) noexcept {
    blocking_until_.store(now + tuning::monitor_memory, std::memory_order_relaxed);
  }
  bool saw_blocking(nanos now) const noexcept { return now < blocking_until_.load(std::memory_order_relaxed); }

  /// Marked calls are told apart by a hash of their place in the code. A slow one gives up its processor as it starts.
  static std::uint16_t site_of(const void* code) noexcept {
    return static_cast<std::uint16_t>(hash_bits(reinterpret_cast<std::uintptr_t>(code), site_bits));
  }
  bool is_slow(std::uint16_t site) const noexcept { return slow_sites_[site].load(std::memory_order_relaxed); }
  void set_slow(std::uint16_t site, bool slow) noexcept { slow_sites_[site].store(slow, std::memory_order_relaxed); }
  void count_early_handoff() noexcept { early_handoffs_.fetch_add(1, std::memory_order_relaxed); }
  std::uint64_t early_handoffs() const noexcept { return early_handoffs_.load(std::memory_order_relaxed); }

  /// False until the system has been found to allow precise timers.
  bool has_precise_timers() const noexcept { return precise_timers_.load(std::memory_order_relaxed); }
  /// Finds that out, unless it is known. It may take tens of milliseconds, and is not for a signal handler.
  void probe_precise_timers() noexcept;
  void note_precise_timer_refused() noexcept { precise_timers_.store(false, std::memory_order_relaxed); }
  bool needs_coarse_timers(nanos now) const noexcept { return saw_computing(now) && !has_precise_timers(); }
  bool has_coarse_timers() const noexcept { return coarse_timers_.load(std::memory_order_relaxed); }
  void note_coarse_timer_refused() noexcept { coarse_timers_.store(false, std::memory_order_relaxed); }

 private:
  static constexpr int site_bits = 10;

  std::array<std::atomic<bool>, 1 << site_bits> slow_sites_{};
  std::atomic<bool> precise_timers_{false};
  std::atomic<bool> coarse_timers_{true};
  std::atomic<nanos> delayed_until_{0};
  std::atomic<nanos> computing_until_{0};
  std::atomic<nanos> blocking_until_{0};
  alignas(cache_line) std::atomic<std::uint64_t> early_handoffs_{0};

  std::mutex probe_mutex_;
  bool probed_ = false;
  int probe_fd_ = -1;
};

}  // namespace plait::detail
