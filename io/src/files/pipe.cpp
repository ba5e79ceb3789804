#include <plait/io/pipe.hpp>

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "descriptor/descriptor.hpp"
#include "sockets/socket.hpp"

namespace plait::io_detail {
namespace {

// Opening a standard stream again yields a blocking mode that nobody shares. These return a negative number if they
// cannot.

int reopen(int standard, const std::string& path) {
  const int access = standard == STDIN_FILENO ? O_RDONLY : O_WRONLY;
  return ::open(path.c_str(), access | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
}

int reopen(int standard) { return reopen(standard, "/proc/self/fd/" + std::to_string(standard)); }

int reopen_pipe(int standard) {
  const int fd = reopen(standard);
  // A FIFO that is opened after its last writer has gone never reports that end to poll or epoll.
  pollfd original{.fd = standard, .events = 0, .revents = 0};
  if (fd < 0 || system_call([&] { return ::poll(&original, 1, 0); }) == 0) return fd;
  ::close(fd);
  return -1;
}

int reopen_terminal(int standard) {
  int unused = 0;
  // Opening the master side of a pseudo-terminal would create another terminal.
  if (::isatty(standard) == 0 || ::ioctl(standard, TIOCGPTN, &unused) == 0) return -1;
  const int fd = reopen(standard);
  // After `su` the device is another user's, but a process may always open its controlling terminal.
  return fd < 0 && ::ioctl(standard, TIOCGSID, &unused) == 0 ? reopen(standard, "/dev/tty") : fd;
}

pipe_end open_standard(int standard, std::string_view name) {
  struct stat facts{};
  if (::fstat(standard, &facts) != 0) throw io_error(last_status(), "open", name);
  descriptor_kind kind = descriptor_kind::pipe;
  int fd = S_ISFIFO(facts.st_mode) ? reopen_pipe(standard) : reopen_terminal(standard);
  if (fd < 0) {
    fd = ::fcntl(standard, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    kind = S_ISREG(facts.st_mode) || S_ISBLK(facts.st_mode) ? descriptor_kind::disk : descriptor_kind::terminal;
    if (S_ISSOCK(facts.st_mode)) kind = descriptor_kind::shared_socket;
  }
  descriptor_handle own(fd, kind, {}, name);
  if (own.empty()) throw io_error(last_status(), "open", name);
  return pipe_end(std::move(own));
}

}  // namespace
}  // namespace plait::io_detail

namespace plait {

pipe_end pipe_end::adopt(int fd) {
  return pipe_end(
      io_detail::adopt_descriptor(fd, io_detail::descriptor_kind::pipe, {}, "descriptor " + std::to_string(fd)));
}

pipe_ends make_pipe() {
  std::array fds{-1, -1};
  if (::pipe2(fds.data(), O_NONBLOCK | O_CLOEXEC) != 0)
    throw io_detail::io_error(io_detail::last_status(), "make a pipe", {});
  auto [reader, writer] = io_detail::own_pair(fds, io_detail::descriptor_kind::pipe, "a pipe");
  return {pipe_end(std::move(reader)), pipe_end(std::move(writer))};
}

pipe_end standard_input() { return io_detail::open_standard(STDIN_FILENO, "standard input"); }
pipe_end standard_output() { return io_detail::open_standard(STDOUT_FILENO, "standard output"); }
pipe_end standard_error() { return io_detail::open_standard(STDERR_FILENO, "standard error"); }

}  // namespace plait
