// The timer that ends the monitor's sleep. The monitor goes to sleep when it finds every processor idle.
//
// Waking it to see that all is well costs more than a request does. In a virtual machine, so does letting a CPU halt
// while a timer is about to expire. So the alarm is put off for as long as the runtime keeps falling idle, and brought
// near only when no idle worker is left to take what a stalled one would hold up.
#pragma once

#include "os/clock.hpp"

namespace plait::detail {

/// For one thread at a time. It is async-signal-safe.
class monitor_alarm {
 public:
  explicit monitor_alarm(int timer_fd) noexcept : timer_(timer_fd) {}

  bool monitor_sleeps() const noexcept { return state_ != state::awake; }
  void note_sleep(nanos now) noexcept;
  void note_waking() noexcept;

  // While the monitor sleeps.

  /// Some processor is held. It is `covered` if an idle one has a sleeping worker.
  void note_work(bool covered, nanos now) noexcept;
  /// The last processor has fallen idle.
  void note_idle(nanos now) noexcept;
  /// Wakes the monitor at once, unless it is awake.
  void ring() noexcept;

 private:
  enum class state : std::uint8_t { awake, idle, working };

  void set(nanos when) noexcept;

  int timer_;
  state state_ = state::awake;
  nanos due_ = never;
  nanos latest_ = never;  // it is put off no more after this, because the monitor has other duties
  nanos idle_since_ = 0;
  nanos last_idle_time_ = 0;
};

}  // namespace plait::detail
