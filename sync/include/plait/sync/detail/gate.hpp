#pragma once

#include <plait/runtime/lowlevel/operation.hpp>
#include <plait/runtime/lowlevel/spin_lock.hpp>

namespace plait::detail {

/// A list of waiters and its lock.
template <class Waiter = lowlevel::waiter>
struct lobby {
  lobby() noexcept = default;
  lobby(const lobby&) = delete;
  lobby& operator=(const lobby&) = delete;
  /// A waiter may see that it can go on, and destroy the lobby, while the thread that told it still holds the lock.
  ~lobby() { const lowlevel::spin_guard last_visitor(lock); }

  void withdraw(Waiter& who) noexcept {
    const lowlevel::spin_guard guard(lock);
    waiters.withdraw(who);
  }

  lowlevel::wait_list<Waiter> waiters;
  lowlevel::spin_lock lock;
};

/// Waits until `gate.is_open()`, which needs no lock. A gate opens under the lock of its `waiting()`, and wakes
/// everyone.
template <class Derived, class Gate>
class gate_base : public lowlevel::stateless_operation<Derived> {
 public:
  explicit gate_base(Gate& gate) noexcept : gate_(&gate) {}

  bool attempt() const noexcept { return gate_->is_open(); }
  bool enlist() noexcept {
    lobby<>& place = gate_->waiting();
    const lowlevel::spin_guard guard(place.lock);
    if (gate_->is_open()) return false;
    place.waiters.push_back(*this);
    return true;
  }
  void delist() noexcept { gate_->waiting().withdraw(*this); }

 protected:
  Gate& gate() const noexcept { return *gate_; }

 private:
  Gate* gate_;
};

template <class Gate>
class [[nodiscard]] gate_operation : public gate_base<gate_operation<Gate>, const Gate> {
 public:
  static constexpr wait_reason reason = wait_reason::event;
  explicit gate_operation(const Gate& gate) noexcept : gate_operation::gate_base(gate) {}
  static void take() noexcept {}
};

}  // namespace plait::detail
