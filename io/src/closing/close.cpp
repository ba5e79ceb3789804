#include <plait/io/detail/closing.hpp>
#include <plait/runtime/log.hpp>
#include <plait/runtime/lowlevel/after_fork.hpp>
#include <plait/runtime/lowlevel/failure.hpp>

#include <fcntl.h>

#include "closing/linger.hpp"
#include "descriptor/descriptor.hpp"

namespace plait::io_detail {
namespace {

[[gnu::constructor]] void protect_parents_connections() {
  lowlevel::after_fork([] { forget_parents_use(); });
}

bool lingers(descriptor_kind kind) noexcept { return kind == descriptor_kind::tcp || kind == descriptor_kind::socket; }

/// Whether a plain `close` would lose nothing, and tell the peer what `mode` says. With the lock held.
bool can_close_at_once(const descriptor& record, close_mode mode, bool has_unsent) noexcept {
  if (!lingers(record.kind)) return true;
  if (has_unsent || (mode != close_mode::clean && record.kind == descriptor_kind::tcp)) return false;
  // A first write that is still in its system call has not yet set `used`.
  return (!record.out.used && record.out.use == direction_state::free) || record.in.ended;
}

}  // namespace

void close_descriptor(descriptor_ref target, close_mode mode, std::string_view unsent) noexcept {
  if (target.is_socket == 0) {
    // The hold closes the number, and logs a write error that the file system reports only then.
    if (const descriptor_hold last(target); last) close_at_once(target);
    return;
  }
  std::string kept;
  try {
    kept = unsent;
  } catch (const std::bad_alloc&) {
    lowlevel::log(lowlevel::log_level::error, "no memory for the last bytes of a connection, which is reset");
    mode = close_mode::abort;
  }

  descriptor& record = *target.record;
  std::optional<address> peer;
  bool at_once = false;
  bool in_call = false;
  {
    lowlevel::wake_list wakes;
    const lowlevel::spin_guard guard(record.lock);
    if (record.generation != target.generation) return;
    if (record.out.ended && mode != close_mode::abort) mode = close_mode::clean;
    at_once = can_close_at_once(record, mode, !kept.empty());
    if (!at_once) {
      if (record.kind == descriptor_kind::tcp) peer = record.where;
      next_generation(record, wakes);
      in_call = record.closing = record.holds != 0;
      if (in_call) {
        ++record.holds;
      } else {
        leave_epoll_sets(record);
      }
    }
  }
  if (at_once) {
    close_at_once(target);
    return;
  }

  // An operation that is in a system call closes the number when that returns, so the socket lingers under a copy.
  const int fd = in_call ? ::fcntl(record.fd, F_DUPFD_CLOEXEC, 0) : record.fd;
  if (in_call) {
    if (fd < 0 && mode != close_mode::abort)
      lowlevel::log(lowlevel::log_level::warning, "no descriptor is left for a closing connection to linger with");
    if (fd < 0 && mode != close_mode::clean) reset_on_close(record.fd);
    release_hold(record);
    if (fd < 0) return;
  }
  closing_socket socket(fd, peer, mode, std::move(kept));
  if (mode == close_mode::abort || (peer && unsent.empty() && has_empty_queues(fd))) return;
  if (!socket.advance()) linger_on(std::move(socket));
}

void close_destroyed_stream(descriptor_ref socket) noexcept {
  bool half_written = false;
  {
    const lowlevel::spin_guard guard(socket.record->lock);
    if (socket.record->generation != socket.generation) return;
    half_written = socket.record->out.use == direction_state::broken;
  }
  close_descriptor(socket, half_written || lowlevel::is_unwinding() ? close_mode::failure : close_mode::clean);
}

bool can_linger(descriptor_ref target) noexcept {
  const descriptor_hold hold(target);
  return hold && lingers(hold->kind);
}

std::size_t unacknowledged_bytes(descriptor_ref socket) noexcept {
  const descriptor_hold hold(socket);
  return hold && socket.is_socket != 0 ? unacknowledged_bytes(hold->fd) : 0;
}

}  // namespace plait::io_detail
