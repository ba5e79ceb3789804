#pragma once

#include <plait/runtime/lowlevel/poller.hpp>

namespace plait::detail {

/// Socket calls that tasks have deferred, so that the poller can make them together. Any thread may add or take.
class call_batch {
 public:
  bool empty() const noexcept { return newest_.load(std::memory_order_relaxed) == nullptr; }

  void push(lowlevel::deferred_call& call) noexcept {
    call.next_call = newest_.load(std::memory_order_relaxed);
    while (!newest_.compare_exchange_weak(call.next_call, &call, std::memory_order_release)) {
    }
  }

  /// All of them, oldest first.
  lowlevel::deferred_call* take() noexcept {
    lowlevel::deferred_call* oldest = nullptr;
    for (auto* call = newest_.exchange(nullptr, std::memory_order_acquire); call != nullptr;) {
      auto* older = std::exchange(call->next_call, oldest);
      oldest = std::exchange(call, older);
    }
    return oldest;
  }

 private:
  std::atomic<lowlevel::deferred_call*> newest_{nullptr};
};

}  // namespace plait::detail
