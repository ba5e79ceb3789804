#pragma once

#include <plait/io/descriptor_stream.hpp>

namespace plait {

/// One end of a pipe, or anything else that is read or written like one. A write with no reader left fails with
/// `std::errc::broken_pipe`, and raises no SIGPIPE.
class pipe_end : public descriptor_stream {
 public:
  pipe_end() noexcept = default;
  explicit pipe_end(io_detail::descriptor_handle owned) noexcept : descriptor_stream(std::move(owned)) {}

  /// Takes over a descriptor that epoll can watch, such as a FIFO, a serial port or an inotify instance, and makes it
  /// non-blocking and close-on-exec. Throws `std::system_error` if it is not open or already has an owner here.
  static pipe_end adopt(int fd);
};

struct pipe_ends {
  pipe_end reader;
  pipe_end writer;
};

pipe_ends make_pipe();

/// The process's standard streams, be they terminals, pipes, sockets or files. Each call returns a descriptor of its
/// own, whose closing leaves 0, 1 and 2 open, and those keep their blocking mode, which the shell shares. They bypass
/// the buffers of `std::cout` and `stdout`.
pipe_end standard_input();
pipe_end standard_output();
pipe_end standard_error();

}  // namespace plait
