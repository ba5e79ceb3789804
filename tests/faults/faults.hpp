// The faults that can be injected, and the one that is being injected now.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <string_view>

namespace plait::faults {

/// What the libraries may make of a fault.
enum class effect : std::uint8_t {
  passing,     // the call is to be repeated, and nothing may fail; so when it persists, every other call is spared
  refusal,     // there is another way, and nothing may fail
  shortage,    // an operation may fail, with this cause
  must_report  // an operation must fail, or the cause be logged
};

/// In place of an `errno`: the call moves only half of its bytes.
constexpr int short_transfer = -1;

struct fault {
  std::string_view call;
  int error;
  effect allows;
  bool background = false;  // how often it is called depends on timing, so only the first calls are failed in turn
};

constexpr auto all_faults = [] {
  using enum effect;
  return std::to_array<fault>({
      {"operator new", ENOMEM, shortage},
      {"frame or record", ENOMEM, shortage},
      {"mmap", ENOMEM, shortage},
      {"madvise", EINVAL, refusal},
      {"pthread_create", EAGAIN, shortage},
      {"std::thread", EAGAIN, shortage},
      {"timer_create", EAGAIN, refusal},
      {"pthread_tryjoin_np", EBUSY, passing, true},
      {"perf_event_open", EACCES, refusal, true},
      {"perf_event_open", EMFILE, refusal, true},
      {"fcntl on a timer", ENOMEM, refusal, true},
      {"ioctl on a timer", EPERM, refusal, true},
      {"getrusage", EPERM, refusal, true},
      {"timerfd_create", EMFILE, must_report},
      {"eventfd", EMFILE, must_report},
      {"epoll_create1", EMFILE, must_report},
      {"epoll_ctl", ENOSPC, shortage},
      {"epoll_wait", EINTR, passing, true},
      {"ppoll", EINTR, passing, true},
      {"ppoll", EINVAL, refusal, true},  // once RLIMIT_NOFILE is 0
      {"poll", EINTR, passing},
      {"poll", ENOMEM, shortage},
      {"futex", EINTR, passing, true},
      {"membarrier", EPERM, refusal, true},
      {"sched_getattr", ENOSYS, refusal, true},
      {"sched_setattr", EPERM, refusal, true},
      {"sched_getaffinity", EINVAL, refusal},
      {"sched_setaffinity", EPERM, refusal, true},
      {"fcntl to grow the table", EMFILE, refusal, true},
      {"prctl", EPERM, refusal, true},
      {"fopen", EMFILE, refusal},
      {"io_uring_queue_init", EPERM, refusal},
      {"io_uring_queue_init", EINVAL, refusal},
      {"io_uring_queue_init", EMFILE, refusal},
      {"io_uring_submit", EINTR, refusal},
      {"io_uring_submit", EAGAIN, refusal},
      {"socket", EMFILE, must_report},
      {"socketpair", EMFILE, must_report},
      {"pipe2", EMFILE, must_report},
      {"fcntl", EMFILE, must_report},
      {"bind", ENOMEM, must_report},
      {"listen", ENOMEM, must_report},
      {"connect", EINTR, passing},
      {"connect", ENOMEM, must_report},
      {"accept4", EINTR, passing},
      {"accept4", EAGAIN, passing},
      {"accept4", ECONNABORTED, passing},
      {"accept4", ENOPROTOOPT, passing},
      {"accept4", EOPNOTSUPP, passing},
      {"accept4", EMFILE, shortage},
      {"setsockopt", ENOBUFS, shortage},
      {"getsockopt", ENOBUFS, must_report},
      {"getsockopt in a close", ENOPROTOOPT, refusal},
      {"getsockname", ENOBUFS, shortage},
      {"getpeername", ENOBUFS, must_report},
      {"shutdown", ENOBUFS, must_report},
      {"getaddrinfo", ENOMEM, must_report},
      {"getaddrinfo", EMFILE, must_report},
      {"recv", EINTR, passing},
      {"recv", EAGAIN, passing},
      {"recv", short_transfer, passing},
      {"recv", ENOMEM, shortage},
      {"send", EINTR, passing},
      {"send", EAGAIN, passing},
      {"send", short_transfer, passing},
      {"send", ENOBUFS, shortage},
      {"recvmsg", EINTR, passing},
      {"recvmsg", EAGAIN, passing},
      {"recvmsg", short_transfer, passing},
      {"recvmsg", ENOMEM, must_report},
      {"sendmsg", EINTR, passing},
      {"sendmsg", EAGAIN, passing},
      {"sendmsg", short_transfer, passing},
      {"sendmsg", ENOBUFS, must_report},
      {"sendfile64", EINTR, passing},
      {"sendfile64", EAGAIN, passing},
      {"sendfile64", short_transfer, passing},
      {"sendfile64", EINVAL, refusal},
      {"sendfile64", EIO, must_report},
      {"recvfrom", EINTR, passing},
      {"recvfrom", EAGAIN, passing},
      {"recvfrom", ENOMEM, must_report},
      {"sendto", EINTR, passing},
      {"sendto", EAGAIN, passing},
      {"sendto", ENOBUFS, must_report},
      {"readv", EINTR, passing},
      {"readv", EAGAIN, passing},
      {"readv", short_transfer, passing},
      {"readv", ENOMEM, shortage},
      {"writev", EINTR, passing},
      {"writev", EAGAIN, passing},
      {"writev", short_transfer, passing},
      {"writev", ENOMEM, shortage},
      {"open", EINTR, passing},
      {"open", EMFILE, shortage},
      {"read", EINTR, passing},
      {"read", short_transfer, passing},
      {"read", EIO, shortage},
      {"write", EINTR, passing},
      {"write", short_transfer, passing},
      {"write", ENOSPC, must_report},
      {"pread", EINTR, passing},
      {"pread", short_transfer, passing},
      {"pread", EIO, must_report},
      {"pwrite", EINTR, passing},
      {"pwrite", short_transfer, passing},
      {"pwrite", ENOSPC, must_report},
      {"lseek", EIO, must_report},
      {"fstat", ENOMEM, shortage},
      {"lstat", ENOMEM, must_report},
      {"readlink", ENOMEM, must_report},
      {"fchown", EPERM, refusal},
      {"fchmod", EIO, must_report},
      {"rename", ENOSPC, must_report},
      {"unlink", EROFS, must_report},
      {"flock", ENOLCK, refusal},
      {"ftruncate", EINTR, passing},
      {"ftruncate", ENOSPC, must_report},
      {"fsync", EINTR, passing},
      {"fsync", ENOSPC, must_report},
      {"fdatasync", ENOSPC, must_report},
      {"close", EINTR, refusal},
      {"close", ENOSPC, shortage},
      {"posix_spawnp", ETXTBSY, passing},
      {"posix_spawnp", EAGAIN, must_report},
      {"posix_spawn_file_actions_addopen", ENOMEM, must_report},
      {"posix_spawn_file_actions_adddup2", ENOMEM, must_report},
      {"posix_spawn_file_actions_addchdir_np", ENOMEM, must_report},
      {"pidfd_open", EMFILE, must_report},
      {"pidfd_send_signal", EPERM, shortage},
      {"waitid", EINTR, passing},
      {"waitpid", EINTR, passing},
      {"SSL_new", ENOMEM, must_report},
      {"BIO_new", ENOMEM, must_report},
  });
}();

/// The position of a call's first fault.
constexpr std::size_t position_of(std::string_view name) {
  return static_cast<std::size_t>(std::ranges::find(all_faults, name, &fault::call) - all_faults.begin());
}

struct call_name {
  consteval call_name(const char* name) : position(position_of(all_faults.at(position_of(name)).call)) {}
  std::size_t position;
};

/// One run of a scenario.
struct trial {
  const fault* what = nullptr;  // null for none
  long nth = 0;                 // of the calls after `arm`
  bool persists = false;
  bool heals = false;  // it persists only for some milliseconds
};

/// What the program holds, as far as the wrappers can tell.
struct holdings {
  std::atomic<long> heap_blocks;
  std::atomic<long> pool_blocks;
  std::atomic<long> mapped_bytes;
  std::atomic<long> timers;
};
extern holdings held;

struct tally {
  std::array<long, all_faults.size()> calls;  // by `position_of`
  long strikes;
  bool spun;  // a thread met a lasting fault many times, and never slept
};

void prepare(const trial& next) noexcept;
/// For a scenario: its set-up is over.
void arm() noexcept;
tally disarm() noexcept;

/// For a wrapper: zero if the call should go through, and else the error, which is also put in `errno`.
/// Async-signal-safe.
int strike(call_name call) noexcept;

}  // namespace plait::faults
