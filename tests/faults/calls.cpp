// The linker sends the libraries' calls here: CMakeLists.txt gives it --wrap for each name after a PLAIT_WRAP.
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/perf_event.h>
#include <netdb.h>
#include <poll.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <mutex>
#include <system_error>
#include <thread>

#include "faults/faults.hpp"

// NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses)
#define PLAIT_WRAP(name, result, parameters)  \
  extern "C" result __real_##name parameters; \
  extern "C" result __wrap_##name parameters
#define PLAIT_WRAP_PLAIN(name, result, parameters, arguments) \
  PLAIT_WRAP(name, result, parameters) { return strike(#name) != 0 ? -1 : __real_##name arguments; }
#define PLAIT_WRAP_CODED(name, parameters, arguments)    \
  PLAIT_WRAP(name, int, parameters) {                    \
    const int error = strike(#name);                     \
    return error != 0 ? error : __real_##name arguments; \
  }

extern "C" int __real_epoll_ctl(int set, int change, int fd, epoll_event* event);

namespace plait::faults {
namespace {

using spawn_actions = posix_spawn_file_actions_t;
using thread_body = std::unique_ptr<std::thread::_State>;

struct watched_descriptor {
  int set = -1;
  epoll_event event{};
};
constinit std::mutex watched_mutex;
constinit std::array<watched_descriptor, 1024> watched{};

/// The kernel follows a real EAGAIN or short transfer with an event. This has it report a descriptor's state again.
void renew_edge(int fd) {
  const int saved = errno;
  const std::lock_guard guard(watched_mutex);
  watched_descriptor& known = watched.at(static_cast<std::size_t>(fd));
  __real_epoll_ctl(known.set, EPOLL_CTL_MOD, fd, &known.event);
  errno = saved;
}

/// `move(size)` makes the call. With `fd`, it is one that epoll may be watching.
template <class Move>
ssize_t transfer(call_name call, size_t size, Move move, int fd = -1) {
  const int error = strike(call);
  const ssize_t moved = error > 0 ? -1 : move(error == short_transfer ? size - size / 2 : size);
  if (fd >= 0 && (error == EAGAIN || error == short_transfer)) renew_edge(fd);
  return moved;
}

/// A short transfer of several parts stops inside the first.
template <class Move>
ssize_t transfer_parts(call_name call, int fd, const iovec* parts, size_t count, Move move) {
  const auto some = [&](size_t size) {
    iovec first{parts->iov_base, size};
    return size == parts->iov_len ? move(const_cast<iovec*>(parts), count) : move(&first, 1);
  };
  return transfer(call, parts->iov_len, some, fd);
}

int strike_raw(long number, long second) {
  switch (number) {
    case SYS_futex:
      return static_cast<int>(second) == FUTEX_WAKE_PRIVATE ? 0 : strike("futex");
    case SYS_membarrier:
      return strike("membarrier");
    case SYS_sched_getattr:
      return strike("sched_getattr");
    case SYS_sched_setattr:
      return strike("sched_setattr");
    case SYS_perf_event_open:
      return strike("perf_event_open");
    case SYS_pidfd_open:
      return strike("pidfd_open");
    case SYS_pidfd_send_signal:
      return strike("pidfd_send_signal");
    default:
      std::fprintf(stderr, "system call %ld has no fault\n", number);
      std::abort();
  }
}

}  // namespace

// clang-format off
PLAIT_WRAP_PLAIN(madvise, int, (void* start, size_t size, int advice), (start, size, advice))
PLAIT_WRAP_PLAIN(timerfd_create, int, (int clock, int flags), (clock, flags))
PLAIT_WRAP_PLAIN(eventfd, int, (unsigned count, int flags), (count, flags))
PLAIT_WRAP_PLAIN(epoll_create1, int, (int flags), (flags))
PLAIT_WRAP_PLAIN(epoll_wait, int, (int set, epoll_event* events, int most, int limit), (set, events, most, limit))
PLAIT_WRAP_PLAIN(ppoll, int, (pollfd* fds, nfds_t count, const timespec* limit, const sigset_t* mask), (fds, count, limit, mask))
PLAIT_WRAP_PLAIN(poll, int, (pollfd* fds, nfds_t count, int limit), (fds, count, limit))
PLAIT_WRAP_PLAIN(sched_getaffinity, int, (pid_t id, size_t size, cpu_set_t* mask), (id, size, mask))
PLAIT_WRAP_PLAIN(sched_setaffinity, int, (pid_t id, size_t size, const cpu_set_t* mask), (id, size, mask))
PLAIT_WRAP_PLAIN(getrusage, int, (int whose, rusage* used), (whose, used))
PLAIT_WRAP_PLAIN(socket, int, (int family, int type, int protocol), (family, type, protocol))
PLAIT_WRAP_PLAIN(socketpair, int, (int family, int type, int protocol, int* fds), (family, type, protocol, fds))
PLAIT_WRAP_PLAIN(pipe2, int, (int* fds, int flags), (fds, flags))
PLAIT_WRAP_PLAIN(bind, int, (int fd, const sockaddr* name, socklen_t size), (fd, name, size))
PLAIT_WRAP_PLAIN(listen, int, (int fd, int length), (fd, length))
PLAIT_WRAP_PLAIN(connect, int, (int fd, const sockaddr* name, socklen_t size), (fd, name, size))
PLAIT_WRAP_PLAIN(setsockopt, int, (int fd, int level, int name, const void* value, socklen_t size), (fd, level, name, value, size))
PLAIT_WRAP_PLAIN(getsockname, int, (int fd, sockaddr* name, socklen_t* size), (fd, name, size))
PLAIT_WRAP_PLAIN(getpeername, int, (int fd, sockaddr* name, socklen_t* size), (fd, name, size))
PLAIT_WRAP_PLAIN(shutdown, int, (int fd, int how), (fd, how))
PLAIT_WRAP_PLAIN(lseek, off_t, (int fd, off_t offset, int from), (fd, offset, from))
PLAIT_WRAP_PLAIN(fstat, int, (int fd, struct stat* facts), (fd, facts))
PLAIT_WRAP_PLAIN(lstat, int, (const char* path, struct stat* facts), (path, facts))
PLAIT_WRAP_PLAIN(unlink, int, (const char* path), (path))
PLAIT_WRAP_PLAIN(readlink, ssize_t, (const char* path, char* text, size_t size), (path, text, size))
PLAIT_WRAP_PLAIN(fchown, int, (int fd, uid_t user, gid_t group), (fd, user, group))
PLAIT_WRAP_PLAIN(fchmod, int, (int fd, mode_t mode), (fd, mode))
PLAIT_WRAP_PLAIN(rename, int, (const char* from, const char* to), (from, to))
PLAIT_WRAP_PLAIN(flock, int, (int fd, int how), (fd, how))
PLAIT_WRAP_PLAIN(ftruncate, int, (int fd, off_t length), (fd, length))
PLAIT_WRAP_PLAIN(fsync, int, (int fd), (fd))
PLAIT_WRAP_PLAIN(fdatasync, int, (int fd), (fd))
PLAIT_WRAP_PLAIN(waitid, int, (idtype_t kind, id_t id, siginfo_t* facts, int flags), (kind, id, facts, flags))
PLAIT_WRAP_PLAIN(waitpid, pid_t, (pid_t id, int* status, int flags), (id, status, flags))
PLAIT_WRAP_CODED(pthread_create, (pthread_t* id, const pthread_attr_t* how, void* (*body)(void*), void* argument), (id, how, body, argument))
PLAIT_WRAP_CODED(pthread_tryjoin_np, (pthread_t id, void** result), (id, result))
PLAIT_WRAP_CODED(posix_spawnp, (pid_t* id, const char* file, const spawn_actions* actions, const posix_spawnattr_t* how, char* const* words, char* const* variables), (id, file, actions, how, words, variables))
PLAIT_WRAP_CODED(posix_spawn_file_actions_addopen, (spawn_actions* to, int fd, const char* path, int flags, mode_t mode), (to, fd, path, flags, mode))
PLAIT_WRAP_CODED(posix_spawn_file_actions_adddup2, (spawn_actions* to, int fd, int copy), (to, fd, copy))
PLAIT_WRAP_CODED(posix_spawn_file_actions_addchdir_np, (spawn_actions* to, const char* path), (to, path))
// clang-format on

PLAIT_WRAP(syscall, long, (long number, ...)) {
  std::array<long, 6> words{};
  va_list rest;
  va_start(rest, number);
  for (std::size_t at = 0; at < 5; ++at) words[at] = va_arg(rest, long);  // given or not, these lie in registers
  if (number == SYS_futex && static_cast<int>(words[1]) == FUTEX_WAIT_BITSET_PRIVATE) words[5] = va_arg(rest, long);
  va_end(rest);
  if (strike_raw(number, words[1]) != 0) return -1;
  return __real_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

// These four are variadic, and their last argument lies in a register whether or not it was given.
PLAIT_WRAP_PLAIN(prctl, int, (int option, unsigned long value), (option, value))
PLAIT_WRAP_PLAIN(open, int, (const char* path, int flags, mode_t mode), (path, flags, mode))
PLAIT_WRAP(fcntl, int, (int fd, int command, long value)) {
  const bool for_timer = command == F_SETOWN_EX || command == F_SETSIG || (command == F_SETFL && value == O_ASYNC);
  if (for_timer && strike("fcntl on a timer") != 0) return -1;
  if (command == F_DUPFD_CLOEXEC &&
      (value > STDERR_FILENO + 1 ? strike("fcntl to grow the table") : strike("fcntl")) != 0)
    return -1;
  return __real_fcntl(fd, command, value);
}
// The others are questions about a socket or a terminal, where no answer counts as "no".
PLAIT_WRAP(ioctl, int, (int fd, unsigned long request, long value)) {
  return request == PERF_EVENT_IOC_ENABLE && strike("ioctl on a timer") != 0 ? -1 : __real_ioctl(fd, request, value);
}

PLAIT_WRAP(getsockopt, int, (int fd, int level, int name, void* value, socklen_t* size)) {
  const bool refused =
      name == SO_MEMINFO || name == SO_LINGER ? strike("getsockopt in a close") != 0 : strike("getsockopt") != 0;
  return refused ? -1 : __real_getsockopt(fd, level, name, value, size);
}

PLAIT_WRAP(close, int, (int fd)) {
  const int result = __real_close(fd);  // it frees the number whatever it reports
  if (result != 0 && fd >= 0) {
    std::fprintf(stderr, "descriptor %d was closed twice\n", fd);
    std::abort();
  }
  return strike("close") != 0 ? -1 : result;
}

PLAIT_WRAP(fopen, FILE*, (const char* path, const char* mode)) {
  return strike("fopen") != 0 ? nullptr : __real_fopen(path, mode);
}

PLAIT_WRAP(mmap, void*, (void* hint, size_t size, int access, int flags, int fd, off_t offset)) {
  if (strike("mmap") != 0) return MAP_FAILED;
  held.mapped_bytes += static_cast<long>(size);
  return __real_mmap(hint, size, access, flags, fd, offset);
}
PLAIT_WRAP(munmap, int, (void* start, size_t size)) {
  held.mapped_bytes -= static_cast<long>(size);
  return __real_munmap(start, size);
}

PLAIT_WRAP(timer_create, int, (clockid_t clock, sigevent* event, timer_t* made)) {
  if (strike("timer_create") != 0 || __real_timer_create(clock, event, made) != 0) return -1;
  ++held.timers;
  return 0;
}
PLAIT_WRAP(timer_delete, int, (timer_t timer)) {
  --held.timers;
  return __real_timer_delete(timer);
}

// clang-format off
PLAIT_WRAP(_ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE, void,
           (std::thread* self, thread_body body, void (*depends)())) {
  if (const int error = strike("std::thread")) throw std::system_error(error, std::generic_category());
  __real__ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE(
      self, std::move(body), depends);
}
// clang-format on

PLAIT_WRAP(epoll_ctl, int, (int set, int change, int fd, epoll_event* event)) {
  if (strike("epoll_ctl") != 0) return -1;
  const std::lock_guard guard(watched_mutex);
  watched.at(static_cast<std::size_t>(fd)) = {set, *event};
  return __real_epoll_ctl(set, change, fd, event);
}

PLAIT_WRAP(io_uring_queue_init, int, (unsigned entries, void* ring, unsigned flags)) {
  const int error = strike("io_uring_queue_init");
  return error != 0 ? -error : __real_io_uring_queue_init(entries, ring, flags);
}
PLAIT_WRAP(io_uring_submit, int, (void* ring)) {
  const int error = strike("io_uring_submit");
  return error != 0 ? -error : __real_io_uring_submit(ring);
}

PLAIT_WRAP(getaddrinfo, int, (const char* host, const char* port, const addrinfo* hints, addrinfo** found)) {
  if (const int error = strike("getaddrinfo")) return error == ENOMEM ? EAI_MEMORY : EAI_SYSTEM;
  return __real_getaddrinfo(host, port, hints, found);
}

PLAIT_WRAP(SSL_new, void*, (void* context)) { return strike("SSL_new") != 0 ? nullptr : __real_SSL_new(context); }
PLAIT_WRAP(BIO_new, void*, (const void* method)) { return strike("BIO_new") != 0 ? nullptr : __real_BIO_new(method); }

PLAIT_WRAP(accept4, int, (int fd, sockaddr* name, socklen_t* size, int flags)) {
  return static_cast<int>(transfer("accept4", 0, [&](size_t) { return __real_accept4(fd, name, size, flags); }, fd));
}
PLAIT_WRAP(recv, ssize_t, (int fd, void* to, size_t size, int flags)) {
  return transfer("recv", size, [&](size_t most) { return __real_recv(fd, to, most, flags); }, fd);
}
PLAIT_WRAP(send, ssize_t, (int fd, const void* from, size_t size, int flags)) {
  return transfer("send", size, [&](size_t most) { return __real_send(fd, from, most, flags); }, fd);
}
PLAIT_WRAP(recvfrom, ssize_t, (int fd, void* to, size_t size, int flags, sockaddr* name, socklen_t* length)) {
  return transfer(
      "recvfrom", size, [&](size_t most) { return __real_recvfrom(fd, to, most, flags, name, length); }, fd);
}
PLAIT_WRAP(sendto, ssize_t,
           (int fd, const void* from, size_t size, int flags, const sockaddr* name, socklen_t length)) {
  return transfer("sendto", size, [&](size_t most) { return __real_sendto(fd, from, most, flags, name, length); }, fd);
}
PLAIT_WRAP(sendfile64, ssize_t, (int fd, int source, off64_t* offset, size_t size)) {
  const auto send = [&](size_t most) { return __real_sendfile64(fd, source, offset, most); };
  return transfer("sendfile64", size, send, fd);
}
PLAIT_WRAP(recvmsg, ssize_t, (int fd, msghdr* message, int flags)) {
  return transfer_parts("recvmsg", fd, message->msg_iov, message->msg_iovlen, [&](iovec* parts, size_t count) {
    msghdr cut = *message;
    cut.msg_iov = parts;
    cut.msg_iovlen = count;
    const ssize_t moved = __real_recvmsg(fd, &cut, flags);
    message->msg_controllen = cut.msg_controllen;
    return moved;
  });
}
PLAIT_WRAP(sendmsg, ssize_t, (int fd, const msghdr* message, int flags)) {
  return transfer_parts("sendmsg", fd, message->msg_iov, message->msg_iovlen, [&](iovec* parts, size_t count) {
    const msghdr cut{.msg_iov = parts, .msg_iovlen = count};
    return __real_sendmsg(fd, &cut, flags);
  });
}
PLAIT_WRAP(readv, ssize_t, (int fd, const iovec* parts, int count)) {
  return transfer_parts("readv", fd, parts, static_cast<size_t>(count),
                        [&](iovec* some, size_t used) { return __real_readv(fd, some, static_cast<int>(used)); });
}
PLAIT_WRAP(writev, ssize_t, (int fd, const iovec* parts, int count)) {
  return transfer_parts("writev", fd, parts, static_cast<size_t>(count),
                        [&](iovec* some, size_t used) { return __real_writev(fd, some, static_cast<int>(used)); });
}
PLAIT_WRAP(read, ssize_t, (int fd, void* to, size_t size)) {
  struct stat facts{};
  if (__real_fstat(fd, &facts) == 0 && !S_ISREG(facts.st_mode))
    return __real_read(fd, to, size);  // a timer's cannot fail
  return transfer("read", size, [&](size_t most) { return __real_read(fd, to, most); });
}
PLAIT_WRAP(write, ssize_t, (int fd, const void* from, size_t size)) {
  return transfer("write", size, [&](size_t most) { return __real_write(fd, from, most); });
}
PLAIT_WRAP(pread, ssize_t, (int fd, void* to, size_t size, off_t offset)) {
  return transfer("pread", size, [&](size_t most) { return __real_pread(fd, to, most, offset); });
}
PLAIT_WRAP(pwrite, ssize_t, (int fd, const void* from, size_t size, off_t offset)) {
  return transfer("pwrite", size, [&](size_t most) { return __real_pwrite(fd, from, most, offset); });
}

}  // namespace plait::faults
// NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses)
