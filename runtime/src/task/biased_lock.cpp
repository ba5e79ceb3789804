#include <plait/runtime/lowlevel/backoff.hpp>
#include <plait/runtime/lowlevel/biased_lock.hpp>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "config/tuning.hpp"
#include "os/fence.hpp"
#include "task/current.hpp"

namespace plait::lowlevel {
namespace {

constinit std::array<detail::bias_slot, 1024> slots;
constinit std::atomic<detail::nanos> next_bias{0};

/// Holds a slot, if one is free, until its thread ends.
class slot_claim {
 public:
  explicit slot_claim(detail::thread_context& thread) noexcept : thread_(thread) {
    for (detail::bias_slot& slot : slots) {
      // Acquire: with the slot come its biases, and so what the last thread did under them.
      if (slot.taken.load(std::memory_order_relaxed) || slot.taken.exchange(true, std::memory_order_acquire)) continue;
      thread.slot = &slot;
      return;
    }
  }
  slot_claim(const slot_claim&) = delete;
  slot_claim& operator=(const slot_claim&) = delete;
  ~slot_claim() {
    if (detail::bias_slot* slot = std::exchange(thread_.slot, nullptr))
      slot->taken.store(false, std::memory_order_release);
  }

 private:
  detail::thread_context& thread_;
};

}  // namespace

void biased_lock::take(detail::thread_context& thread) noexcept {
  const std::atomic_ref held(held_);
  if (held.exchange(true, std::memory_order_acquire)) [[unlikely]]
    spin_guard::contend(held);
  if (is_biased()) [[unlikely]]
    end_bias(thread);
  if (last_ != &thread) {
    last_ = &thread;
    streak_ = 0;
    contention_ = static_cast<std::uint8_t>(std::min<int>(contention_ + 4, 2 * contended));
    return;
  }
  if (contention_ != 0) --contention_;
  if (++streak_ == detail::tuning::streak_for_bias) [[unlikely]]
    offer_bias(thread);
}

[[gnu::noinline]] void biased_lock::end_bias(detail::thread_context& thread) noexcept {
  const detail::bias_slot* slot = bias_owner_.exchange(nullptr, std::memory_order_relaxed);
  if (slot == thread.slot) return;  // it is inside another lock
  const int saved = errno;
  detail::heavy_fence();
  for (backoff waiting; slot->inside.load(std::memory_order_acquire) == this;) waiting.pause();
  errno = saved;
}

[[gnu::noinline]] void biased_lock::offer_bias(detail::thread_context& thread) noexcept {
  streak_ = 0;
  if (detail::current.self == nullptr || !detail::has_membarrier) return;
  const detail::nanos now = detail::monotonic_now();
  detail::nanos due = next_bias.load(std::memory_order_relaxed);
  if (now < due ||
      !next_bias.compare_exchange_strong(due, now + detail::tuning::bias_interval, std::memory_order_relaxed))
    return;
  if (thread.slot == nullptr) {
    const thread_local slot_claim claim(thread);
  }
  bias_owner_.store(thread.slot, std::memory_order_relaxed);
}

}  // namespace plait::lowlevel
