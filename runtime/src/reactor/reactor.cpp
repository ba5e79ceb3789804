#include "reactor/reactor.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include "config/tuning.hpp"

#include <array>
#include <cerrno>
#include <span>
#include <tuple>

namespace plait::detail {
namespace {

constexpr std::uint64_t wake_up_token = 0;
constexpr std::uint64_t alarm_token = 1;
constexpr std::uint64_t clock_change_token = 2;

std::error_code control(const owned_fd& set, int action, int fd, std::uint32_t events, std::uint64_t token) noexcept {
  epoll_event event{events, {.u64 = token}};
  if (epoll_ctl(set.get(), action, fd, &event) == 0) return {};
  return {errno, std::system_category()};
}

}  // namespace

reactor::reactor()
    : epoll_(epoll_create1(EPOLL_CLOEXEC), "starting the runtime: epoll_create1"),
      wake_up_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "starting the runtime: eventfd"),
      alarm_(std::in_place, timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
             "starting the runtime: timerfd_create"),
      clock_changes_(epoll_.get(), clock_change_token) {
  const auto add = [&](int fd, std::uint64_t token) {
    // Edge-triggered, so that each write or expiry wakes one worker, and neither descriptor need ever be read.
    if (const std::error_code error = control(epoll_, EPOLL_CTL_ADD, fd, EPOLLIN | EPOLLET, token))
      throw std::system_error(error, "starting the runtime: epoll_ctl");
  };
  const int alarm = alarm_.lock()->get();
  add(wake_up_.get(), wake_up_token);
  add(alarm, alarm_token);
}

void reactor::unwatch(int fd) const noexcept {
  const int saved = errno;  // a stream may be destroyed between a failed call and the look at its cause
  if (poller() != nullptr) std::ignore = control(epoll_, EPOLL_CTL_DEL, fd, 0, 0);  // it may not be there
  errno = saved;
}

std::error_code reactor::watch(lowlevel::poller& owner, int fd, std::uint32_t events, std::uint64_t token) noexcept {
  attach(owner);
  const std::error_code error = control(epoll_, EPOLL_CTL_ADD, fd, events, token);
  return error == std::errc::file_exists ? control(epoll_, EPOLL_CTL_MOD, fd, events, token) : error;
}

reactor::poll_result reactor::wait(bool block, lowlevel::wake_list& wakes) noexcept {
  std::array<epoll_event, tuning::transfer_size> events;  // NOLINT(*-member-init): the kernel fills it
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), block ? -1 : 0);
  poll_result result;
  for (const epoll_event& event : std::span(events).first(count > 0 ? static_cast<std::size_t>(count) : 0)) {
    if (event.data.u64 == wake_up_token) {
      result.wake_up = true;
    } else if (event.data.u64 == alarm_token) {
      result.alarm = true;
      const auto alarm = alarm_.lock();
      alarm_time_.store(never, std::memory_order_seq_cst);
    } else if (event.data.u64 == clock_change_token) {
      clock_changes_.on_change(wakes);
    } else {
      poller()->on_event(event.data.u64, event.events, wakes);
    }
  }
  return result;
}

bool reactor::has_events(nanos duration, int other_fd) const noexcept {
  return await_readable(epoll_.get(), other_fd, duration);
}

void reactor::wake_one() const noexcept { eventfd_write(wake_up_.get(), 1); }

void reactor::move_alarm(nanos deadline) noexcept {
  // The system call is made under the lock, or a later deadline could overwrite an earlier one.
  const auto alarm = alarm_.lock();
  if (deadline >= alarm_time()) return;
  alarm_time_.store(deadline, std::memory_order_seq_cst);
  set_timer(alarm->get(), deadline);
}

}  // namespace plait::detail
