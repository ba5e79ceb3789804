#pragma once

#include <plait/io/buffered_reader.hpp>
#include <plait/io/buffered_writer.hpp>
#include <plait/runtime/clock.hpp>
#include <plait/runtime/lowlevel/wait_queue.hpp>

namespace plait::http::internal {

using time_point = steady_clock::time_point;
using duration = steady_clock::duration;

/// Part of an open file.
struct file_part {
  io_detail::descriptor_ref file;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

/// A connection's stream, of any type, with its buffers. It holds no memory while idle, and borrows the stream.
///
/// A server cancels a connection's task when the client's FIN comes, but must still read what came before that, and
/// send what the handlers give. So after `note_peer_gone`, cancellation does not end the waits here.
class link {
 public:
  /// `socket` is the descriptor below `below`.
  link(io_detail::stream_ref below, int socket, std::size_t header_limit, duration stall_limit);
  link(const link&) = delete;
  link& operator=(const link&) = delete;
  ~link() { out.discard(); }

  /// `in.fill()`, which fails with `timed_out` at the deadline.
  task<result<std::size_t>> receive(time_point deadline);

  /// Sends what `out` holds, and then `more`. Fails with `timed_out` if the peer stalls.
  task<result<>> send(std::string_view more = {});
  /// The same for a file, on a link without TLS. Only `stopped` ends it early.
  task<result<>> send_file(file_part part);

  /// Whether there is something to read, or the end. Unless it asks the kernel, it knows only what the poller has seen.
  bool has_input(bool ask_kernel);
  /// Only asks the kernel, and so leaves views of `in` as they are.
  bool is_readable() const noexcept;

  /// Sends the end, and drops input until the peer's end or a pause, so that a peer which is still writing gets to read
  /// the last answer before it meets a reset.
  task<> outwait();

  /// Logs a failure of a server's that is its own, and not the client's doing.
  void report(std::error_code failure) const noexcept;

  /// Threads: any.
  void note_peer_gone() noexcept { peer_gone_.store(true, std::memory_order_release); }

  io_detail::stream_ref stream;
  buffered_reader in;
  buffered_writer out;
  /// A server's: set when it stops, which ends the waits that cancellation does not.
  const lowlevel::event_flag* stopped = nullptr;

 private:
  /// For a wait that was cancelled: throws unless that is because the peer has gone.
  void require_peer_gone() const;
  template <class T, class Op>
  task<result<T>> despite_cancellation(Op op, time_point deadline);

  duration stall_limit_;
  std::error_code write_failure_;  // after one, nothing more may go
  int socket_;
  std::atomic<bool> peer_gone_{false};
};

}  // namespace plait::http::internal
