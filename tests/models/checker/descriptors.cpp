// The kernel's clock, eventfd, timerfd and edge-triggered epoll, as far as plait uses them. An eventfd also stands in
// for a socket. Writing to one happens before the read or the event that follows, and nothing else is ordered.
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include "engine.hpp"

#include <algorithm>
#include <cerrno>
#include <span>
#include <utility>

namespace model {
namespace {

constexpr int first_number = 100;  // clear of the real descriptors

struct open_file {
  bool open = false;
  std::uint64_t count = 0;
  std::int64_t deadline = no_deadline;
  const open_file* watcher = nullptr;  // the epoll set that it is in
  epoll_data_t token{};
  bool edge = false;  // it has become ready, and the set has not reported that
};

std::array<open_file, 8> files;
std::int64_t time_now = one_second;
per_thread<std::int64_t> cpu_times{};
constexpr clockid_t first_cpu_clock = 100;

int open_lowest() noexcept {
  step();
  auto* const vacant = std::ranges::find(files, false, &open_file::open);
  require(vacant != files.end(), "the model has too many descriptors");
  *vacant = {.open = true};
  return first_number + static_cast<int>(vacant - files.begin());
}

open_file& file_of(int fd) noexcept {
  const auto index = static_cast<std::size_t>(fd - first_number);
  require(index < files.size() && files[index].open, "a system call was made on a closed descriptor");
  return files[index];
}

open_file& call_on(int fd, const char* what) noexcept {
  step();
  record(what, nullptr, static_cast<std::uint64_t>(fd), nullptr);
  return file_of(fd);
}

void expire_timers() noexcept {
  for (open_file& each : files) {
    if (each.deadline > time_now) continue;
    each.deadline = no_deadline;
    each.count = 1;
    each.edge = true;
    if (each.watcher != nullptr) wake_one(each.watcher);
    wake_all(&files);
  }
}

bool is_reported_by(const open_file& set, const open_file& member) noexcept {
  return member.watcher == &set && member.edge && member.count > 0;
}

bool is_readable(const open_file& file) noexcept {
  return file.count > 0 ||
         std::ranges::any_of(files, [&](const open_file& each) { return is_reported_by(file, each); });
}

/// When a timer may next make it readable.
std::int64_t next_expiry(const open_file& file) noexcept {
  std::int64_t earliest = file.deadline;
  for (const open_file& each : files) {
    if (each.watcher == &file) earliest = std::min(earliest, each.deadline);
  }
  return earliest;
}

void make_edge(open_file& file) noexcept {
  file.edge = true;
  release(&file);
  if (file.watcher != nullptr) wake_one(file.watcher);
  wake_all(&files);  // those in ppoll
}

}  // namespace

bool block_until(const void* key, std::int64_t deadline) noexcept {
  if (block(key, deadline - time_now < one_second)) return true;
  time_now = std::max(time_now, deadline);
  return false;
}

bool is_in_epoll_set(int fd) noexcept { return file_of(fd).watcher != nullptr; }

void reset_descriptors() noexcept {
  require(std::ranges::none_of(files, &open_file::open), "a descriptor was never closed");
  time_now = one_second;
  cpu_times = {};
}

void compute() noexcept {
  const std::int64_t duration = std::int64_t{10'000} << choose(8);
  time_now += duration;
  cpu_times[this_thread()] += duration;
  for (unsigned left = 1U << choose(4); left > 0; --left) {
    deliver_signal();
    step();
  }
}

MODEL_WRAP("eventfd", int, fake_eventfd, ()) { return open_lowest(); }
MODEL_WRAP("timerfd_create", int, fake_timerfd_create, ()) { return open_lowest(); }
MODEL_WRAP("epoll_create1", int, fake_epoll_create, ()) { return open_lowest(); }

MODEL_WRAP("close", int, fake_close, (int fd)) {
  call_on(fd, "closes") = {};
  return 0;
}

MODEL_WRAP("eventfd_write", int, fake_eventfd_write, (int fd, eventfd_t value)) {
  open_file& file = call_on(fd, "writes to");
  file.count += value;
  make_edge(file);
  return 0;
}

MODEL_WRAP("read", ssize_t, fake_read, (int fd, std::uint64_t* value)) {
  open_file& file = call_on(fd, "reads from");
  if (file.count == 0) {
    dawdle();  // what it has found may be old news by the time it returns
    errno = EAGAIN;
    return -1;
  }
  acquire(&file);
  *value = std::exchange(file.count, 0);
  return sizeof *value;
}

MODEL_WRAP("timerfd_settime", int, fake_timerfd_settime, (int fd, int /*flags*/, const itimerspec* when)) {
  open_file& file = call_on(fd, "sets the timer");
  file.count = 0;
  file.deadline = to_nanos(when->it_value);
  release(&file);
  // They go back to sleep with the new deadline, and do not leave the kernel.
  if (file.watcher != nullptr) wake_all(file.watcher);
  wake_all(&files);
  return 0;
}

MODEL_WRAP("epoll_ctl", int, fake_epoll_ctl, (int set, int operation, int fd, const epoll_event* event)) {
  open_file& file = call_on(fd, operation == EPOLL_CTL_DEL ? "stops watching" : "watches");
  if (operation == EPOLL_CTL_DEL) {
    file.watcher = nullptr;
    return 0;
  }
  file.watcher = &file_of(set);
  file.token = event->data;
  release(&file);
  if (file.count > 0) make_edge(file);
  return 0;
}

MODEL_WRAP("epoll_wait", int, fake_epoll_wait, (int fd, epoll_event* events, int most, int timeout)) {
  const open_file& set = call_on(fd, "waits in epoll");
  for (expire_timers(); timeout != 0 && !is_readable(set); expire_timers()) block_until(&set, next_expiry(set));
  int count = 0;
  for (open_file& each : files) {
    if (count == most || !is_reported_by(set, each)) continue;
    each.edge = false;
    acquire(&each);
    events[count++] = {EPOLLIN, each.token};
  }
  if (is_readable(set)) wake_one(&set);
  step();
  return count;
}

MODEL_WRAP("ppoll", int, fake_ppoll, (pollfd * watched, nfds_t size, const timespec* span)) {
  step();
  const std::int64_t end = span != nullptr ? time_now + to_nanos(*span) : no_deadline;
  for (;;) {
    expire_timers();
    int count = 0;
    std::int64_t next = end;
    for (pollfd& each : std::span(watched, size)) {
      each.revents = each.fd >= 0 && is_readable(file_of(each.fd)) ? POLLIN : 0;
      count += each.revents != 0 ? 1 : 0;
      if (each.fd >= 0) next = std::min(next, next_expiry(file_of(each.fd)));
    }
    if (count > 0 || time_now >= end) return count;
    block_until(&files, next);
  }
}

MODEL_WRAP("poll", int, fake_poll, (pollfd * watched, nfds_t size, int milliseconds)) {
  require(milliseconds == 0, "the model has no poll that waits");
  const timespec no_time{};
  const int count = fake_ppoll(watched, size, &no_time);
  dawdle();
  return count;
}

MODEL_WRAP("nanosleep", int, fake_nanosleep, (const timespec* span)) {
  block_until(span, time_now + to_nanos(*span));
  return 0;
}

MODEL_WRAP("pthread_getcpuclockid", int, fake_cpu_clock, (pthread_t /*caller*/, clockid_t* clock)) {
  *clock = first_cpu_clock + static_cast<clockid_t>(this_thread());
  return 0;
}

/// A thread's CPU clock moves only in `compute`.
MODEL_WRAP("clock_gettime", int, fake_clock_gettime, (clockid_t clock, timespec* time)) {
  time_now += std::array{0, 0, 1'000, 4'000, 16'000}[choose(5)];
  const std::int64_t now =
      clock < first_cpu_clock ? time_now : cpu_times.at(static_cast<std::size_t>(clock - first_cpu_clock));
  *time = {now / one_second, now % one_second};
  return 0;
}

}  // namespace model
