// Lets a processor that switches tasks very quickly use its queues with plain loads and stores.
//
// An atomic instruction costs more than the rest of a task switch. So the owner may enter *owner-only* mode, and a
// thief must have that ended before it takes anything. The owner ends it at its next use of a queue. If it makes none,
// because it is deep in a task, the thief ends it after a heavy fence.
//
// The owner wakes nobody in this mode. Instead it wakes a searcher on entering it, and searchers keep coming back while
// it lasts.
#pragma once

#include <atomic>
#include <cstdint>

namespace plait::detail {

class owner_mode {
 public:
  bool is_owner_only() const noexcept { return (state_.load(std::memory_order_acquire) & owner_only) != 0; }

  /// For the owner, between two uses of the queues: true if no thief can interfere with the next.
  bool confirm() noexcept {
    if (state_.load(std::memory_order_relaxed) == owner_only) [[likely]]
      return true;
    share();
    return false;
  }

  /// For the owner. Fails if a thief is at work, or if it is in that mode already.
  bool try_enter() noexcept {
    std::uint32_t vacant = 0;
    // Acquire: the last thief, in remove_thief(), has published what it did to the queues.
    return state_.load(std::memory_order_relaxed) == 0 &&
           state_.compare_exchange_strong(vacant, owner_only, std::memory_order_acq_rel);
  }

  /// Ends the mode. For the owner, or for whoever knows that the owner is using no queue and will see the thieves.
  void share() noexcept {
    // Release: a thief that finds the mode ended, in is_owner_only(), must see the owner's plain stores.
    if (is_owner_only()) state_.fetch_and(~owner_only, std::memory_order_release);
  }

  /// A thief may take from the queues between these two, once the mode has ended.
  void add_thief() noexcept { state_.fetch_add(thief, std::memory_order_seq_cst); }
  void remove_thief() noexcept { state_.fetch_sub(thief, std::memory_order_release); }

 private:
  static constexpr std::uint32_t owner_only = 1;
  static constexpr std::uint32_t thief = 2;

  std::atomic<std::uint32_t> state_{0};
};

}  // namespace plait::detail
