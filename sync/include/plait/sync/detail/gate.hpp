#pragma once

#include <plait/runtime/lowlevel/operation.hpp>
#include <plait/runtime/lowlevel/spin_lock.hpp>

namespace plait::detail {

/// A list of waiters and its lock.
struct waiting_room {
  waiting_room() noexcept = default;
  waiting_room(const waiting_room&) = delete;
  waiting_room& operator=(const waiting_room&) = delete;
  /// A waiter may see that it can go on, and destroy the room, while the thread that told it still holds the lock.
  ~waiting_room() { const lowlevel::spin_guard last_visitor(lock); }

  void withdraw(lowlevel::waiter& who) noexcept {
    const lowlevel::spin_guard guard(lock);
    waiters.withdraw(who);
  }

  lowlevel::wait_list<> waiters;
  lowlevel::spin_lock lock;
};

/// Waits until `gate.is_open()`, which needs no lock. The gate opens under the lock of its `room_`, and wakes everyone.
template <class Gate>
class [[nodiscard]] gate_operation : public lowlevel::operation<gate_operation<Gate>> {
 public:
  static constexpr wait_reason reason = wait_reason::event;
  explicit gate_operation(const Gate& gate) noexcept : gate_(&gate) {}

  bool attempt() const noexcept { return gate_->is_open(); }
  bool enlist() noexcept {
    const lowlevel::spin_guard guard(gate_->room_.lock);
    if (gate_->is_open()) return false;
    gate_->room_.waiters.push_back(*this);
    return true;
  }
  void delist() noexcept { gate_->room_.withdraw(*this); }
  static void take() noexcept {}

 private:
  const Gate* gate_;
};

}  // namespace plait::detail
