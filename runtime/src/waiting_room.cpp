#include "waiting_room.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <plait/runtime/errors.hpp>

#include <cerrno>
#include <span>

namespace plait::detail {
namespace {

constexpr std::uint64_t bell_token = 0;
constexpr std::uint64_t alarm_token = 1;

}  // namespace

waiting_room::waiting_room()
    : epoll_(epoll_create1(EPOLL_CLOEXEC), "starting the runtime: epoll_create1"),
      bell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "starting the runtime: eventfd"),
      alarm_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK), "starting the runtime: timerfd_create") {
  // Edge-triggered, so that each ring or expiry wakes one worker and neither descriptor need ever be read.
  std::error_code error = add(bell_.get(), EPOLLIN | EPOLLET, bell_token);
  if (!error) error = add(alarm_.get(), EPOLLIN | EPOLLET, alarm_token);
  if (error) throw_error(error, "starting the runtime: epoll_ctl");
}

std::error_code waiting_room::add(int fd, std::uint32_t events, std::uint64_t token) const noexcept {
  epoll_event event{events, {.u64 = token}};
  if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) == 0) return {};
  if (errno == EEXIST && epoll_ctl(epoll_.get(), EPOLL_CTL_MOD, fd, &event) == 0) return {};
  return {errno, std::system_category()};
}

std::error_code waiting_room::watch(lowlevel::poller& owner, int fd, std::uint32_t events,
                                    std::uint64_t token) noexcept {
  attach(owner);
  return add(fd, events, token);
}

waiting_room::news waiting_room::wait(bool block, std::size_t most, lowlevel::wake_list& wakes) noexcept {
  std::array<epoll_event, 128> events;  // NOLINT(*-member-init): the kernel fills it
  const int count =
      epoll_wait(epoll_.get(), events.data(), static_cast<int>(std::min(most, events.size())), block ? -1 : 0);
  news heard;
  for (const epoll_event& event : std::span(events).first(count > 0 ? static_cast<std::size_t>(count) : 0)) {
    if (event.data.u64 == bell_token) {
      heard.bell = true;
    } else if (event.data.u64 == alarm_token) {
      heard.alarm = true;
      const lowlevel::spin_guard guard(alarm_lock_);
      alarm_time_.store(never, std::memory_order_seq_cst);
    } else {
      poller()->on_event(event.data.u64, event.events, wakes);
    }
  }
  return heard;
}

bool waiting_room::has_events(nanos span, int other_fd) const noexcept {
  std::array<pollfd, 2> watched{{{epoll_.get(), POLLIN, 0}, {other_fd, POLLIN, 0}}};
  const timespec limit = to_timespec(span);
  return ppoll(watched.data(), watched.size(), &limit, nullptr) > 0 && watched[0].revents != 0;
}

void waiting_room::ring_bell() const noexcept { eventfd_write(bell_.get(), 1); }

void waiting_room::move_alarm(nanos deadline) noexcept {
  const lowlevel::spin_guard guard(alarm_lock_);
  if (deadline >= alarm_time()) return;
  alarm_time_.store(deadline, std::memory_order_seq_cst);
  set_timer(alarm_.get(), deadline);
}

}  // namespace plait::detail
