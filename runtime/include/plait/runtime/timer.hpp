#pragma once

#include <plait/runtime/lowlevel/wait_queue.hpp>
#include <plait/runtime/sleep.hpp>

namespace plait {

/// A deadline that can be moved while tasks wait for it. Every member may be called from any thread. It must outlive
/// its waiters.
class timer {
 public:
  class [[nodiscard]] wait_operation : public lowlevel::driver<wait_operation, true> {
   public:
    static constexpr wait_reason reason = wait_reason::timer;
    explicit wait_operation(const timer& owner) noexcept : owner_(&owner) {}
    wait_operation(wait_operation&& other) noexcept : owner_(other.owner_) {}

    bool try_complete() noexcept { return due_ = owner_->expired(); }
    bool begin_wait(lowlevel::ticket wait) noexcept;
    bool end_wait() noexcept;
    static void take() noexcept {}
    void restart();

   private:
    const timer* owner_;
    std::optional<sleep_operation> alarm_;
    lowlevel::waiter change_;
    bool due_ = false;
  };

  /// One that is stopped.
  timer() noexcept = default;
  template <class Rep, class Period>
  explicit timer(std::chrono::duration<Rep, Period> duration) noexcept
      : deadline_(lowlevel::deadline_after(duration)) {}

  /// Makes it expire `duration` from now, whether or not it has expired already. Moving it later wakes nobody.
  template <class Rep, class Period>
  void reset(std::chrono::duration<Rep, Period> duration) noexcept {
    reset_at(lowlevel::deadline_after(duration));
  }
  void reset_at(steady_clock::time_point when) noexcept;
  /// It does not expire until it is reset.
  void stop() noexcept { reset_at(steady_clock::time_point::max()); }

  /// `time_point::max()` while it is stopped.
  steady_clock::time_point deadline() const noexcept;
  bool expired() const noexcept { return steady_clock::now() >= deadline(); }

  /// Waits until it has expired, by the deadline that it has then. Cancelled: ends at once.
  wait_operation wait() const noexcept PLAIT_LIFETIMEBOUND { return wait_operation(*this); }

 private:
  mutable lowlevel::wait_queue queue_;  // its lock guards `deadline_`
  steady_clock::time_point deadline_ = steady_clock::time_point::max();
};

}  // namespace plait
