#include <plait/runtime/lowlevel/biased_lock.hpp>

#include <array>
#include <cerrno>
#include <utility>

#include "system.hpp"

namespace plait::lowlevel {
namespace {

constexpr std::uint16_t streak_for_bias = 256;
constexpr std::uint32_t clashes_per_wait = 8;
constexpr std::uint32_t clashes_per_fence = 32;
constexpr detail::nanos bias_interval = 100 * detail::microsecond;  // between grants, in the whole process

constinit std::array<detail::bias_seat, 1024> seats;
constinit std::atomic<detail::nanos> next_bias{0};

/// Holds a seat, if one is free, until its thread ends.
class seat_lease {
 public:
  explicit seat_lease(detail::thread_context& thread) noexcept : thread_(thread) {
    for (detail::bias_seat& seat : seats) {
      // Acquire: with the seat come its biases, and so what the last thread did under them.
      if (seat.taken.load(std::memory_order_relaxed) || seat.taken.exchange(true, std::memory_order_acquire)) continue;
      thread.seat = &seat;
      return;
    }
  }
  seat_lease(const seat_lease&) = delete;
  seat_lease& operator=(const seat_lease&) = delete;
  ~seat_lease() {
    if (detail::bias_seat* seat = std::exchange(thread_.seat, nullptr))
      seat->taken.store(false, std::memory_order_release);
  }

 private:
  detail::thread_context& thread_;
};

}  // namespace

void biased_lock::take(detail::thread_context& thread) noexcept {
  const std::atomic_ref held(held_);
  if (held.exchange(true, std::memory_order_acquire)) [[unlikely]] {
    thread.clashes += clashes_per_wait;
    spin_guard::contend(held);
  }
  if (is_biased()) [[unlikely]]
    end_bias(thread);
  if (last_ != &thread) {
    if (std::exchange(last_, &thread) != nullptr) ++thread.clashes;
    streak_ = 0;
  } else if (++streak_ == streak_for_bias) [[unlikely]] {
    offer_bias(thread);
  }
}

[[gnu::noinline]] void biased_lock::end_bias(detail::thread_context& thread) noexcept {
  const detail::bias_seat* seat = favoured_.exchange(nullptr, std::memory_order_relaxed);
  if (seat == thread.seat) return;  // it is inside another lock
  thread.clashes += clashes_per_fence;
  const int saved = errno;
  detail::heavy_fence();
  for (int looks = 0; seat->inside.load(std::memory_order_acquire) == this; ++looks) {
    // A holder that takes longer than this has lost its CPU, and may need ours.
    if (looks < 200) {
      detail::cpu_relax();
    } else {
      detail::sleep_for(20 * detail::microsecond);
    }
  }
  errno = saved;
}

[[gnu::noinline]] void biased_lock::offer_bias(detail::thread_context& thread) noexcept {
  streak_ = 0;
  if (thread.self == nullptr || !detail::has_membarrier) return;
  const detail::nanos now = detail::monotonic_now();
  detail::nanos due = next_bias.load(std::memory_order_relaxed);
  if (now < due || !next_bias.compare_exchange_strong(due, now + bias_interval, std::memory_order_relaxed)) return;
  if (thread.seat == nullptr) {
    const thread_local seat_lease lease(thread);
  }
  favoured_.store(thread.seat, std::memory_order_relaxed);
}

}  // namespace plait::lowlevel
