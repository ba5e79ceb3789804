#pragma once

#include <plait/io/buffer.hpp>
#include <plait/io/detail/file_call.hpp>
#include <plait/io/path.hpp>

#include <string>

namespace plait {
namespace io_detail {
struct whole_file;
}

struct open_options {
  bool read = true;
  bool write = false;
  /// Every write goes to the end. It implies `write`.
  bool append = false;
  /// Creates the file if it is missing.
  bool create = false;
  /// Creates the file, and fails if it exists.
  bool create_new = false;
  /// Empties the file. It needs `write` or `append`.
  bool truncate = false;
  /// The permissions of a new file, less the umask.
  unsigned mode = 0666;
};

/// An open file. Each call is made on the task's own thread, whose processor goes to other tasks if the call takes
/// long. Errors name the path. An operation borrows the file.
/// Cancelled: a call that has not started is not made, and one that has runs to its end; only the waits of a FIFO or a
/// terminal end early. Threads: any number, though sequential calls share one position.
class file {
  using action = io_detail::file_action;
  template <class T>
  using call = io_detail::file_operation<T>;

 public:
  file() noexcept = default;

  /// For reading, unless `settings` say otherwise. Opening a FIFO for writing waits for its reader.
  static lowlevel::fallible<file> open(file_path path, open_options settings = {});
  /// For reading and writing, created if missing and emptied if not.
  static lowlevel::fallible<file> create(file_path path);

  /// Reads from the position, and moves it; 0 only at the end. An empty buffer is an error.
  call<std::size_t> read(io_detail::read_argument buffer PLAIT_LIFETIMEBOUND) PLAIT_LIFETIMEBOUND {
    return {*this, action::read, buffer};
  }
  /// Fills the buffer, or fails with `io_errc::unexpected_end`.
  call<void> read_exact(io_detail::read_argument buffer PLAIT_LIFETIMEBOUND) PLAIT_LIFETIMEBOUND {
    return {*this, action::read, buffer};
  }
  /// Writes some of the bytes at the position, and moves it.
  call<std::size_t> write(io_detail::write_argument bytes PLAIT_LIFETIMEBOUND) PLAIT_LIFETIMEBOUND {
    return {*this, action::write, bytes};
  }
  call<void> write_all(io_detail::write_argument bytes PLAIT_LIFETIMEBOUND) PLAIT_LIFETIMEBOUND {
    return {*this, action::write, bytes};
  }

  /// The same at an offset, leaving the position alone. A file that was opened to append still writes at its end.
  call<std::size_t> read_at(io_detail::read_argument buffer PLAIT_LIFETIMEBOUND,
                            std::uint64_t offset) const PLAIT_LIFETIMEBOUND {
    return {*this, action::read_at, buffer, offset};
  }
  call<void> read_exact_at(io_detail::read_argument buffer PLAIT_LIFETIMEBOUND,
                           std::uint64_t offset) const PLAIT_LIFETIMEBOUND {
    return {*this, action::read_at, buffer, offset};
  }
  call<std::size_t> write_at(io_detail::write_argument bytes PLAIT_LIFETIMEBOUND,
                             std::uint64_t offset) PLAIT_LIFETIMEBOUND {
    return {*this, action::write_at, bytes, offset};
  }
  call<void> write_all_at(io_detail::write_argument bytes PLAIT_LIFETIMEBOUND,
                          std::uint64_t offset) PLAIT_LIFETIMEBOUND {
    return {*this, action::write_at, bytes, offset};
  }

  /// Sets the position, counted from the start.
  call<void> seek(std::uint64_t position) noexcept PLAIT_LIFETIMEBOUND { return {*this, action::seek, {}, position}; }
  call<std::uint64_t> size() const noexcept PLAIT_LIFETIMEBOUND { return {*this, action::size}; }
  /// Cuts the file to `length`, or extends it with zeros.
  call<void> truncate(std::uint64_t length) noexcept PLAIT_LIFETIMEBOUND {
    return {*this, action::truncate, {}, length};
  }
  /// Waits until the contents and the metadata are on the device.
  call<void> sync() noexcept PLAIT_LIFETIMEBOUND { return {*this, action::sync}; }
  /// The same without metadata that reading the contents does not need.
  call<void> sync_data() noexcept PLAIT_LIFETIMEBOUND { return {*this, action::sync_data}; }

  /// Closes, and reports a write error that the file system had held back, which the destructor can only log. It may be
  /// repeated.
  call<void> close() noexcept PLAIT_LIFETIMEBOUND { return {*this, action::close}; }

  bool is_open() const noexcept { return native_handle() >= 0; }
  /// The descriptor, which stays this object's; -1 once closed.
  int native_handle() const noexcept { return handle_.number(); }
  const std::string& path() const noexcept { return path_; }

 private:
  friend class descriptor_stream;
  friend class io_detail::file_call;
  friend struct io_detail::whole_file;

  io_detail::descriptor_handle handle_;
  std::string path_;
  bool waits_ = false;  // it is a FIFO or a terminal, and so is served by the poller
  bool fifo_ = false;
};

/// The whole of a file. Fails with `std::errc::file_too_large` if it has more than `most` bytes.
lowlevel::fallible<std::string> read_file(file_path path, std::size_t most = SIZE_MAX);

/// Makes `bytes` the whole of a file, in place. These three own a container that they are given as an rvalue.
/// Cancelled: the file is as it was, or has all of the new contents; only a FIFO or a terminal may have had a part.
lowlevel::fallible<> write_file(file_path path, io_detail::write_argument bytes PLAIT_LIFETIMEBOUND);

/// Adds `bytes` to the end of a file, which is created if missing. Cancelled: as `write_file`.
lowlevel::fallible<> append_file(file_path path, io_detail::write_argument bytes PLAIT_LIFETIMEBOUND);

/// Writes `bytes` to a new file in the same directory, syncs it, and renames it over `path`, so that a reader, or the
/// system after a crash, finds the old contents or the new. It follows a symbolic link, and keeps the permissions and,
/// where allowed, the owner. Other hard links keep the old contents. Fails for anything but a regular file.
/// Cancelled: nothing was done.
lowlevel::fallible<> replace_file(file_path path, io_detail::write_argument bytes PLAIT_LIFETIMEBOUND);

}  // namespace plait
