#include "monitor_alarm.hpp"

#include <sys/timerfd.h>

#include <algorithm>
#include <utility>

namespace plait::detail {
namespace {

constexpr nanos far = 25 * millisecond;
constexpr nanos short_rest = monitor_alarm::interval / 4;
constexpr nanos longest_postponement = 250 * millisecond;

}  // namespace

monitor_alarm::monitor_alarm()
    : timer_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK), "starting the runtime: timerfd_create") {}

void monitor_alarm::set(nanos when) noexcept {
  due_ = when;
  set_timer(fd(), when);
}

void monitor_alarm::note_sleep() noexcept {
  state_ = state::resting;
  due_ = latest_ = never;
  rest_began_ = std::max(rest_began_, monotonic_now() - interval);
}

void monitor_alarm::note_waking() noexcept {
  state_ = state::awake;
  // A worker may have set it again since it rang. A monitor that watches for events does not read it, and would spin.
  set(never);
}

void monitor_alarm::note_work(bool covered) noexcept {
  const bool rested = std::exchange(state_, state::working) == state::resting;
  if (covered && !rested) return;
  const nanos now = monotonic_now();
  if (rested) last_rest_ = now - rest_began_;
  if (latest_ == never) latest_ = now + longest_postponement;
  const nanos span = covered ? far : interval;
  if (due_ > now + span || (rested && due_ < now + span / 3 && now < latest_)) set(now + span);
}

void monitor_alarm::note_rest() noexcept {
  state_ = state::resting;
  rest_began_ = monotonic_now();
  // This rest is taken to be as long as the last.
  if (last_rest_ > short_rest && last_rest_ < far && due_ <= rest_began_ + interval && rest_began_ < latest_)
    set(rest_began_ + far);
}

}  // namespace plait::detail
