#pragma once

#include <plait/io/detail/transfer.hpp>
#include <plait/io/io_object.hpp>
#include <plait/io/readiness.hpp>

namespace plait {

class file;
namespace io_detail {
class served_client;
class stream_ref;
}  // namespace io_detail

/// A stream of bytes on a descriptor: the base of `tcp_stream`, `unix_stream` and `pipe_end`.
/// A read or write owns a container that it is given as an rvalue, and borrows any other buffer.
/// Threads: one reader and one writer at a time; a second of either fails with `io_errc::busy`.
class descriptor_stream : public io_object {
  using direction = io_detail::direction;

 public:
  using some_operation = io_detail::transfer_operation<std::size_t>;
  using all_operation = io_detail::transfer_operation<void>;

  descriptor_stream(descriptor_stream&&) noexcept = default;
  descriptor_stream& operator=(descriptor_stream&&) noexcept = default;
  ~descriptor_stream() {
    if (ref().is_socket != 0) io_detail::close_destroyed_stream(ref());
  }

  /// Reads at least one byte; 0 only at the end of the stream. An empty buffer is an error.
  /// Cancelled: nothing was read.
  some_operation read(io_detail::read_argument buffer PLAIT_LIFETIMEBOUND) { return {ref(), direction::in, buffer}; }

  /// Fills the buffer, or fails with `io_errc::unexpected_end`.
  /// Cancelled: if some bytes had come, later reads fail with `io_errc::partial_transfer`.
  all_operation read_exact(io_detail::read_argument buffer PLAIT_LIFETIMEBOUND) {
    return {ref(), direction::in, buffer};
  }

  /// Writes some of the bytes, and returns how many. Cancelled: nothing was written.
  some_operation write(io_detail::write_argument bytes PLAIT_LIFETIMEBOUND) { return {ref(), direction::out, bytes}; }

  /// Writes all of them. Cancelled: if some had gone, later writes fail with `io_errc::partial_transfer`.
  all_operation write_all(io_detail::write_argument bytes PLAIT_LIFETIMEBOUND) {
    return {ref(), direction::out, bytes};
  }

  /// `write` and `write_all` of several buffers, in order, with as few system calls as of one. `parts` is a
  /// contiguous range, or a braced list, of `const_buffer`.
  auto write_vectored(io_detail::parts_argument parts PLAIT_LIFETIMEBOUND) {
    return io_detail::transfer_operation<std::size_t, io_detail::gather_waiter>(ref(), direction::out, parts);
  }
  auto write_all_vectored(io_detail::parts_argument parts PLAIT_LIFETIMEBOUND) {
    return io_detail::transfer_operation<void, io_detail::gather_waiter>(ref(), direction::out, parts);
  }

  /// Writes `most` bytes of a file from `offset`, or up to its end, without copying them through the program, and
  /// returns how many. The file's position does not move. Cancelled: as `write_all`.
  io_detail::send_file_operation send_file(const file& source, std::uint64_t offset = 0,
                                           std::uint64_t most = UINT64_MAX) noexcept;
  /// The same for a temporary file, which the operation then owns.
  io_detail::send_file_operation send_file(file&& source, std::uint64_t offset = 0, std::uint64_t most = UINT64_MAX);

  /// Waits until there is something to read, or the end, so that an idle connection need not hold a buffer. Rarely, a
  /// read would still have to wait. Cancelled: ends at once. Threads: any number.
  io_detail::readiness_operation readable() noexcept { return {ref(), direction::in}; }
  /// The same for room to write.
  io_detail::readiness_operation writable() noexcept { return {ref(), direction::out}; }

  /// Waits until the other side has closed, shut down its writing or failed, even if bytes from it are still unread. It
  /// takes nothing, and may overlap a read. Cancelled: ends at once. Threads: any number.
  io_detail::peer_closed_operation peer_closed() noexcept { return io_detail::peer_closed_operation(ref()); }

  /// `read` and `write` that fail with `std::errc::operation_would_block` instead of waiting.
  result<std::size_t> try_read(mutable_buffer buffer) noexcept;
  result<std::size_t> try_write(const_buffer bytes) noexcept;

  /// Tells the other side that no more bytes will come. A socket can still be read; a pipe's end is closed.
  void shutdown_write();

  /// Closes, as the destructor does when an exception or cancellation runs it. A TCP peer reads what was written, and
  /// then a reset, unless `shutdown_write` came first. Pipes and Unix sockets have no way to tell their peer.
  void close_with_error() noexcept;

  /// Closes. A TCP peer sees a reset rather than the end, and unsent bytes are dropped.
  void abort() noexcept;

  /// What errors call it: the peer's address, a path, or the like.
  std::string name() const;

 protected:
  descriptor_stream() noexcept = default;
  explicit descriptor_stream(io_detail::descriptor_handle owned) noexcept : io_object(std::move(owned)) {}

  /// For sockets: a `read` that leaves the bytes for the next.
  io_detail::peek_operation peek(io_detail::read_argument buffer PLAIT_LIFETIMEBOUND) { return {ref(), buffer}; }

 private:
  friend class io_detail::served_client;
  friend class io_detail::stream_ref;
};

}  // namespace plait
