// Lets a processor that switches tasks very quickly use its queues with plain loads and stores.
//
// An atomic instruction costs more than the rest of a task switch. So the holder may *shut* the gate, and a thief must
// have it opened before it takes anything. The holder opens it at its next use of a queue. If it makes none, because it
// is deep in a task, the thief forces it by the handshake of the retake bracket.
//
// The holder wakes nobody while the gate is shut. Instead it wakes a searcher when shutting it, and searchers do not
// sleep while any gate is shut.
#pragma once

#include <atomic>
#include <cstdint>

namespace plait::detail {

class thief_gate {
 public:
  bool is_shut() const noexcept { return (state_.load(std::memory_order_acquire) & shut) != 0; }

  /// For the holder, inside its bracket and between two uses of the queues: true if no thief can interfere with the
  /// next.
  bool alone() noexcept {
    const std::uint32_t seen = state_.load(std::memory_order_relaxed);
    if (seen == shut) return true;
    if ((seen & shut) != 0) [[unlikely]]
      open();
    return false;
  }

  /// For the holder. Fails if a thief is at work, or if the gate is shut already.
  bool try_shut() noexcept {
    std::uint32_t vacant = 0;
    // Acquire: the last thief, in leave(), has published what it did to the queues.
    return state_.load(std::memory_order_relaxed) == 0 &&
           state_.compare_exchange_strong(vacant, shut, std::memory_order_acq_rel);
  }

  /// For the holder, or for whoever knows that the holder is using no queue and will see a thief that has arrived.
  void open() noexcept {
    // Release: a thief that finds the gate open, in is_shut(), must see the holder's plain stores.
    if (is_shut()) state_.fetch_and(~shut, std::memory_order_release);
  }

  /// For a thief, which may take from the queues between these two, once the gate is not shut.
  void arrive() noexcept { state_.fetch_add(thief, std::memory_order_seq_cst); }
  void leave() noexcept { state_.fetch_sub(thief, std::memory_order_release); }

 private:
  static constexpr std::uint32_t shut = 1;
  static constexpr std::uint32_t thief = 2;

  std::atomic<std::uint32_t> state_{0};
};

}  // namespace plait::detail
