// One reader and one writer at a time, on every kind of stream.
#pragma once

#include <plait/io/errors.hpp>

#include <atomic>
#include <utility>

namespace plait::io_detail {

/// Of one direction of a stream. It is `broken` for good once an operation has stopped in the middle of a message.
enum class direction_state : std::uint8_t { free, taken, broken };

/// Why an operation cannot take a direction that is in `state`; no failure if it can.
constexpr io_status refusal_in(direction_state state) noexcept {
  if (state == direction_state::free) return {};
  return state == direction_state::taken ? io_errc::busy : io_errc::partial_transfer;
}

/// The state that an operation leaves when it ends.
constexpr direction_state state_after(bool half_done) noexcept {
  return half_done ? direction_state::broken : direction_state::free;
}

/// Holds one direction of a layer, from an operation's first attempt to its end. A descriptor's directions need no
/// atomics, since the lock of its record guards them.
class exclusive_use {
 public:
  using source = std::atomic<direction_state>;

  exclusive_use() noexcept = default;
  exclusive_use(exclusive_use&& other) noexcept
      : held_(std::exchange(other.held_, nullptr)), half_done_(other.half_done_) {}
  exclusive_use& operator=(exclusive_use&&) = delete;
  ~exclusive_use() { release(); }

  /// Takes the direction, unless this holds it already. Returns the refusal, if any.
  io_status take(source& from) noexcept {
    if (held_ != nullptr) return {};
    direction_state seen = direction_state::free;
    // Acquire, and release in `release`: the holder must see what the last holder did to the layer.
    if (from.compare_exchange_strong(seen, direction_state::taken, std::memory_order_acquire)) held_ = &from;
    return refusal_in(seen);
  }

  /// Says whether ending now would leave the stream in the middle of a message.
  void set_half_done(bool half_done) noexcept { half_done_ = half_done; }
  bool is_half_done() const noexcept { return held_ != nullptr && half_done_; }

  void release() noexcept {
    if (held_ != nullptr) std::exchange(held_, nullptr)->store(state_after(half_done_), std::memory_order_release);
  }

 private:
  source* held_ = nullptr;
  bool half_done_ = false;
};

}  // namespace plait::io_detail
