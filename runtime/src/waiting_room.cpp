#include "waiting_room.hpp"

#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <plait/runtime/errors.hpp>

#include <array>
#include <cerrno>
#include <span>
#include <tuple>

namespace plait::detail {
namespace {

constexpr std::uint64_t bell_token = 0;
constexpr std::uint64_t alarm_token = 1;
constexpr std::uint64_t first_set_token = 2;
constexpr nanos near = 300 * microsecond;
constexpr int procs_per_set = 8;
constexpr int most_sets = 16;
constexpr std::size_t most_events = 128;

// So that each ring, expiry or arrival wakes one worker, and no descriptor need ever be read.
constexpr std::uint32_t on_edge = EPOLLIN | EPOLLET;

constinit lowlevel::spin_lock rooms_lock;
constinit lowlevel::intrusive_list<waiting_room> rooms;

std::error_code control(const owned_fd& set, int action, int fd, std::uint32_t events, std::uint64_t token) noexcept {
  epoll_event event{events, {.u64 = token}};
  if (epoll_ctl(set.get(), action, fd, &event) == 0) return {};
  return {errno, std::system_category()};
}

}  // namespace

waiting_room::waiting_room(int procs, std::uint64_t runtime)
    : runtime_(runtime),
      epoll_(epoll_create1(EPOLL_CLOEXEC), "starting the runtime: epoll_create1"),
      bell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "starting the runtime: eventfd"),
      alarm_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK), "starting the runtime: timerfd_create") {
  const auto add = [&](const owned_fd& source, std::uint64_t token) {
    if (const std::error_code error = control(epoll_, EPOLL_CTL_ADD, source.get(), on_edge, token))
      throw_error(error, "starting the runtime: epoll_ctl");
  };
  add(bell_, bell_token);
  add(alarm_, alarm_token);
  const int sets = std::min((procs + procs_per_set - 1) / procs_per_set, most_sets);
  for (int i = 0; sets > 1 && i < sets; ++i) {
    add(inner_sets_.emplace_back(epoll_create1(EPOLL_CLOEXEC), "starting the runtime: epoll_create1"),
        first_set_token + static_cast<std::uint64_t>(i));
  }
  const lowlevel::spin_guard guard(rooms_lock);
  rooms.push_back(*this);
}

waiting_room::~waiting_room() {
  const lowlevel::spin_guard guard(rooms_lock);
  rooms.remove(*this);
}

const owned_fd& waiting_room::set_of(int fd) const noexcept {
  return inner_sets_.empty() ? epoll_ : inner_sets_[static_cast<std::size_t>(fd) % inner_sets_.size()];
}

void waiting_room::unwatch(int fd) const noexcept {
  const int saved = errno;  // a stream may be destroyed between a failed call and the look at its cause
  if (poller() != nullptr) std::ignore = control(set_of(fd), EPOLL_CTL_DEL, fd, 0, 0);  // it may not be there
  errno = saved;
}

void waiting_room::unwatch(int fd, std::uint64_t runtime) noexcept {
  const lowlevel::spin_guard guard(rooms_lock);
  for (const waiting_room* each = rooms.front(); each != nullptr; each = decltype(rooms)::after(*each)) {
    if (runtime == lowlevel::any_runtime || runtime == each->runtime_) each->unwatch(fd);
  }
}

std::error_code waiting_room::watch(lowlevel::poller& owner, int fd, std::uint32_t events,
                                    std::uint64_t token) noexcept {
  attach(owner);
  const owned_fd& set = set_of(fd);
  const std::error_code error = control(set, EPOLL_CTL_ADD, fd, events, token);
  return error == std::errc::file_exists ? control(set, EPOLL_CTL_MOD, fd, events, token) : error;
}

waiting_room::news waiting_room::wait(bool block, std::size_t most, lowlevel::wake_list& wakes) noexcept {
  std::array<epoll_event, most_events> events;  // NOLINT(*-member-init): the kernel fills it
  const int room = static_cast<int>(std::min(most, events.size()));
  int count = epoll_wait(epoll_.get(), events.data(), inner_sets_.empty() ? room : 1, block ? -1 : 0);
  if (count == 1 && !inner_sets_.empty() && events[0].data.u64 >= first_set_token) {
    const std::uint64_t token = events[0].data.u64;
    const int set = inner_sets_[token - first_set_token].get();
    count = epoll_wait(set, events.data(), room, 0);
    // What is left there makes no new edge, and without a time-out the kernel's first look is only a glance. This has
    // it look again, and put the set behind the others. Changing an entry allocates nothing, and so cannot fail.
    if (count <= 0 || count == room) std::ignore = control(epoll_, EPOLL_CTL_MOD, set, on_edge, token);
  }
  news heard;
  for (const epoll_event& event : std::span(events).first(count > 0 ? static_cast<std::size_t>(count) : 0)) {
    if (event.data.u64 == bell_token) {
      heard.bell = true;
    } else if (event.data.u64 == alarm_token) {
      heard.alarm = true;
      const lowlevel::spin_guard guard(alarm_lock_);
      alarm_time_.store(never, std::memory_order_seq_cst);
      alarm_is_near_ = false;
      if (std::exchange(bell_waits_, false)) heard.bell = true;
    } else {
      poller()->on_event(event.data.u64, event.events, wakes);
    }
  }
  return heard;
}

bool waiting_room::has_events(nanos span, int other_fd) const noexcept {
  return await_readable(epoll_.get(), other_fd, span);
}

void waiting_room::ring_bell() const noexcept { eventfd_write(bell_.get(), 1); }

void waiting_room::ring_bell_soon() noexcept {
  {
    const lowlevel::spin_guard guard(alarm_lock_);
    bell_waits_ = alarm_is_near_;
    if (bell_waits_) return;
  }
  ring_bell();
}

void waiting_room::expect_alarm() noexcept {
  const lowlevel::spin_guard guard(alarm_lock_);
  alarm_is_near_ = alarm_time() <= monotonic_now() + near;
}

void waiting_room::move_alarm(nanos deadline) noexcept {
  const lowlevel::spin_guard guard(alarm_lock_);
  if (deadline >= alarm_time()) return;
  alarm_time_.store(deadline, std::memory_order_seq_cst);
  set_timer(alarm_.get(), deadline);
}

}  // namespace plait::detail
