// State that can be reached only while its spin lock is held.
#pragma once

#include <plait/runtime/lowlevel/spin_lock.hpp>

#include <utility>

namespace plait::detail {

/// True in debug, sanitizer and model builds.
#ifdef NDEBUG
constexpr bool checks_invariants = false;
#else
constexpr bool checks_invariants = true;
#endif

/// If `State` has `check_invariants()`, builds that check them call it before each unlocking.
template <class State>
class guarded {
 public:
  class [[nodiscard]] guard {
   public:
    explicit guard(guarded& owner) noexcept : held_(owner.lock_), state_(owner.state_) {}
    guard(const guard&) = delete;
    guard& operator=(const guard&) = delete;
    ~guard() {
      if constexpr (checks_invariants && requires { state_.check_invariants(); }) state_.check_invariants();
    }

    State& operator*() const noexcept { return state_; }
    State* operator->() const noexcept { return &state_; }

   private:
    lowlevel::spin_guard held_;
    State& state_;
  };

  constexpr guarded() = default;
  template <class... Args>
  explicit guarded(std::in_place_t /*tag*/, Args&&... args) : state_(std::forward<Args>(args)...) {}

  guard lock() noexcept { return guard(*this); }
  /// For the child of a `fork`, where the holder no longer exists. The state may be half changed.
  guard seize() noexcept {
    lock_ = {};
    return lock();
  }

 private:
  lowlevel::spin_lock lock_;
  State state_{};
};

}  // namespace plait::detail
