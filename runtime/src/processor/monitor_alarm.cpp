#include "processor/monitor_alarm.hpp"

#include "config/tuning.hpp"
#include "os/descriptors.hpp"

#include <algorithm>
#include <utility>

namespace plait::detail {

using tuning::far_alarm;
using tuning::monitor_interval;

void monitor_alarm::set(nanos when) noexcept {
  due_ = when;
  set_timer(timer_, when);
}

void monitor_alarm::note_sleep(nanos now) noexcept {
  state_ = state::idle;
  due_ = latest_ = never;
  idle_since_ = std::max(idle_since_, now - monitor_interval);
}

void monitor_alarm::note_waking() noexcept {
  state_ = state::awake;
  // A worker may have set it again since it rang. A monitor that watches for events does not read it, and would spin.
  set(never);
}

void monitor_alarm::note_work(bool covered, nanos now) noexcept {
  const bool was_idle = std::exchange(state_, state::working) == state::idle;
  if (covered && !was_idle) return;
  if (was_idle) last_idle_time_ = now - idle_since_;
  if (latest_ == never) latest_ = now + 10 * far_alarm;
  const nanos delay = covered ? far_alarm : monitor_interval;
  if (due_ > now + delay || (was_idle && due_ < now + delay / 3 && now < latest_)) set(now + delay);
}

void monitor_alarm::note_idle(nanos now) noexcept {
  state_ = state::idle;
  idle_since_ = now;
  // The runtime is taken to stay idle for as long as it did last time.
  const bool rings_in_vain = last_idle_time_ > monitor_interval / 4 && due_ <= now + monitor_interval;
  if (rings_in_vain && last_idle_time_ < far_alarm && now < latest_) set(now + far_alarm);
}

void monitor_alarm::ring() noexcept {
  if (!monitor_sleeps()) return;
  latest_ = 0;
  set(0);
}

}  // namespace plait::detail
