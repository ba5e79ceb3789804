// The timer that ends the monitor's sleep. The monitor goes to sleep when it finds every processor idle.
//
// Waking it to see that all is well costs more than a request does. In a virtual machine, so does letting a CPU halt
// while a timer is about to ring. So workers put the alarm off for as long as the runtime keeps falling idle, and bring
// it near only when no idle worker is left to take what a stalled one would hold up.
#pragma once

#include "system.hpp"

namespace plait::detail {

/// All but `fd` and `ring` need the lock of `handoff`. They are async-signal-safe.
class monitor_alarm {
 public:
  /// The longest that work waits for the monitor's first look.
  static constexpr nanos interval = millisecond;

  monitor_alarm();

  int fd() const noexcept { return timer_.get(); }
  void ring() const noexcept { set_timer(fd(), 0); }

  bool monitor_sleeps() const noexcept { return state_ != state::awake; }
  void note_sleep() noexcept;
  void note_waking() noexcept;

  // While the monitor sleeps.

  /// Some processor is held. It is `covered` if an idle one has a sleeper.
  void note_work(bool covered) noexcept;
  /// The last processor has been given up.
  void note_rest() noexcept;

 private:
  enum class state : std::uint8_t { awake, resting, working };

  void set(nanos when) noexcept;

  owned_fd timer_;
  state state_ = state::awake;
  nanos due_ = never;
  nanos latest_ = never;  // it is put off no more after this, because the monitor has other duties
  nanos rest_began_ = 0;
  nanos last_rest_ = 0;
};

}  // namespace plait::detail
