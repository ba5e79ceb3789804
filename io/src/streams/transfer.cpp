#include <plait/io/detail/transfer.hpp>
#include <plait/runtime/blocking.hpp>
#include <plait/runtime/lowlevel/sigpipe.hpp>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstring>

#include "descriptor/descriptor.hpp"
#include "descriptor/netpoller.hpp"
#include "descriptor/ring.hpp"

namespace plait::io_detail {
namespace {

/// Beyond this the copying dwarfs what a batch saves, and is quicker while the bytes are still in the cache.
constexpr std::size_t longest_deferred = 8192;

template <class Call>
std::int64_t write_quietly(std::size_t wanted, Call call) noexcept {
  return lowlevel::without_sigpipe(wanted, [&] { return system_call(call); });
}

/// Reads into or writes `parts`, on anything but a socket.
std::int64_t transfer_parts(const descriptor& record, direction way, std::span<iovec> parts) noexcept {
  if (record.kind == descriptor_kind::terminal) {
    // It would block: go ahead only when it is ready, and write no more than readiness promises room for.
    if (const std::int64_t ready = poll_now(record.fd, way); ready < 0) return ready;
    parts = parts.first(1);
    if (way == direction::out) parts[0].iov_len = std::min<std::size_t>(parts[0].iov_len, PIPE_BUF);
  }
  std::optional<blocking_region> region;
  if (record.kind != descriptor_kind::pipe) region.emplace();
  const auto count = static_cast<int>(parts.size());
  if (way == direction::in) return system_call([&] { return ::readv(record.fd, parts.data(), count); });
  std::size_t wanted = 0;
  for (const iovec& part : parts) wanted += part.iov_len;
  return write_quietly(wanted, [&] { return ::writev(record.fd, parts.data(), count); });
}

/// Receives from a TCP socket, and returns how much the kernel says is left to read, where the peer's FIN counts as a
/// byte. The kernel says nothing until `ask_for_bytes_left` has been called.
std::optional<int> receive_and_ask(socket_call& call, int flags = 0) noexcept {
  iovec part{call.data, std::min(call.size, longest_transfer)};
  alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{.msg_iov = &part, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
  call.result = static_cast<int>(system_call([&] { return ::recvmsg(call.fd, &message, MSG_DONTWAIT | flags); }));
  const cmsghdr* answer = call.result < 0 ? nullptr : CMSG_FIRSTHDR(&message);
  if (answer == nullptr || answer->cmsg_level != IPPROTO_TCP || answer->cmsg_type != TCP_CM_INQ) return std::nullopt;
  int left = 0;
  std::memcpy(&left, CMSG_DATA(answer), sizeof left);
  return left;
}

void ask_for_bytes_left(int fd) noexcept {
  const int on = 1;
  ::setsockopt(fd, IPPROTO_TCP, TCP_INQ, &on, sizeof on);
}

/// For a held TCP socket from which a read has returned 0. The kernel reports a reset to only one call, which may be a
/// write, and reads then return 0 as they do after the peer's FIN.
bool was_reset(descriptor_ref socket) noexcept {
  descriptor& record = *socket.record;
  {
    const lowlevel::spin_guard guard(record.lock);
    if (record.generation == socket.generation) {
      record.in.ended = true;
      if (!record.in.failed && !record.out.failed && record.out.use != direction_state::taken) return false;
    }
  }
  std::byte unused{};
  socket_call probe{{}, &unused, 1, record.fd};
  ask_for_bytes_left(record.fd);
  return receive_and_ask(probe, MSG_PEEK) == 0;
}

/// What `sendfile` does, for a target that it refuses or that it would block on.
std::int64_t copy_from_file(const descriptor& target, int source_fd, off64_t offset, std::size_t wanted) noexcept {
  std::array<std::byte, 16384> bytes;  // NOLINT(*-member-init): filled as far as it is used
  const std::int64_t got =
      system_call([&] { return ::pread(source_fd, bytes.data(), std::min(wanted, bytes.size()), offset); });
  if (got <= 0) return got;
  iovec part{bytes.data(), static_cast<std::size_t>(got)};
  if (!is_socket(target.kind)) return transfer_parts(target, direction::out, {&part, 1});
  socket_call call{{}, bytes.data(), part.iov_len, target.fd, 0, true};
  perform_directly(call);
  return call.result;
}

/// A large transfer spends the task's budget by its size, so that it yields as soon as many small ones would.
void charge_for(std::uint64_t bytes, direction way) noexcept {
  namespace cost = lowlevel::cost;
  const std::uint64_t units =
      bytes / (way == direction::out ? cost::bytes_written_per_unit : cost::bytes_read_per_unit);
  if (units > 1) lowlevel::charge_budget(units);
}

}  // namespace

bool counting_waiter::count(std::int64_t result, std::uint64_t wanted, bool drained) noexcept {
  if (result == -EAGAIN) {
    end_call(call_outcome::exhausted, false);
    return false;
  }
  const auto moved = static_cast<std::uint64_t>(std::max<std::int64_t>(result, 0));
  status_ = whole_ && result == 0 && wanted != 0 ? io_errc::unexpected_end : status_of(result);
  done_ += moved;
  large_ = moved > longest_deferred;
  charge_for(moved, way_);
  const bool finished = !whole_ || moved == wanted;
  half_done_ = !finished && done_ != 0;
  const bool short_read =
      way_ == direction::in && moved != 0 && (drained || moved < std::min<std::uint64_t>(wanted, longest_transfer));
  const bool over = finished || status_.failed();
  end_call(short_read ? call_outcome::short_read : call_outcome::open, over);
  return over;
}

bool transfer_waiter::collect() noexcept {
  const std::size_t wanted = call_.size;
  if (call_.result == 0 && wanted != 0 && target_.record->kind == descriptor_kind::tcp && was_reset(target_))
    call_.result = -ECONNRESET;
  if (call_.result > 0) {
    call_.data += call_.result;
    call_.size -= static_cast<std::size_t>(call_.result);
  }
  return count(call_.result, wanted, std::exchange(drained_, false));
}

void transfer_waiter::call_socket() noexcept {
  if (call_.sends || !large_ || target_.record->kind != descriptor_kind::tcp) return perform_directly(call_);
  // Knowing that nothing is left spares a call to find that out.
  const std::optional<int> left = receive_and_ask(call_);
  if (call_.result > 0 && !left) ask_for_bytes_left(call_.fd);
  drained_ = left == 0;
}

bool transfer_waiter::attempt() noexcept {
  if (std::exchange(called_, false) && collect()) return true;
  while (begin_call(call_.size == 0)) {
    const descriptor& record = *target_.record;
    call_.fd = record.fd;
    if (call_.size == 0) {
      call_.result = 0;
    } else if (target_.is_socket != 0) [[likely]] {
      call_socket();
    } else {
      iovec part{call_.data, std::min(call_.size, longest_transfer)};
      call_.result = static_cast<int>(transfer_parts(record, way_, {&part, 1}));
    }
    if (collect()) return true;
    if (call_.result == -EAGAIN) return false;
  }
  return status_.failed();
}

result<std::size_t> transfer_waiter::try_once() noexcept {
  if (!attempt()) return std::make_error_code(std::errc::operation_would_block);
  if (status_.failed()) return error();
  return static_cast<std::size_t>(done_);
}

bool transfer_waiter::defer() noexcept {
  const bool large_send = call_.sends && call_.size > longest_deferred;
  if (target_.is_socket == 0 || call_.size == 0 || large_send || !worth_deferring() || !begin_call()) return false;
  call_.fd = target_.record->fd;
  called_ = true;
  // A reader that no event has woken is catching up with queued bytes, which one call a round would never shrink.
  if (call_.sends || (announced_ && !large_)) {
    mark(state::notified);
    if (defer_call(call_)) return true;
    mark(state::idle);
  }
  call_socket();
  return false;
}

bool peek_operation::attempt() noexcept {
  return attempt_call([this](int fd) -> std::int64_t {
    const std::size_t most = std::min(room_.size(), longest_transfer);
    const std::int64_t result = system_call([&] { return ::recv(fd, room_.data(), most, MSG_DONTWAIT | MSG_PEEK); });
    if (result == 0 && target_.record->kind == descriptor_kind::tcp && was_reset(target_)) return -ECONNRESET;
    count_ = static_cast<std::size_t>(std::max<std::int64_t>(result, 0));
    return result;
  });
}

void gather_waiter::prepare(descriptor_ref target, direction way, std::span<const const_buffer> parts,
                            bool whole) noexcept {
  set_target(target, way, access::exclusive);
  parts_ = parts;
  whole_ = whole;
  for (const const_buffer& part : parts) left_ += part.size();
  skip(0);
}

void gather_waiter::skip(std::size_t bytes) noexcept {
  left_ -= bytes;
  offset_ += bytes;
  for (; !parts_.empty() && offset_ >= parts_.front().size(); parts_ = parts_.subspan(1))
    offset_ -= parts_.front().size();
}

bool gather_waiter::attempt() noexcept {
  while (begin_call(left_ == 0)) {
    std::array<iovec, 128> list;  // NOLINT(*-member-init): filled as far as it is used
    const std::size_t used = std::min(parts_.size(), list.size());
    for (std::size_t i = 0; i < used; ++i) {
      const auto bytes = parts_[i].subspan(i == 0 ? offset_ : 0);
      list[i] = {const_cast<std::byte*>(bytes.data()), bytes.size()};  // NOLINT(*-const-cast): it is only read
    }
    const descriptor& record = *target_.record;
    std::int64_t result = 0;
    if (used != 0 && target_.is_socket != 0) {
      msghdr message{};
      message.msg_iov = list.data();
      message.msg_iovlen = used;
      result = system_call([&] { return ::sendmsg(record.fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL); });
    } else if (used != 0) {
      result = transfer_parts(record, way_, {list.data(), used});
    }
    if (count(result, left_)) return true;
    if (result == -EAGAIN) return false;
    skip(static_cast<std::size_t>(result));
  }
  return status_.failed();
}

std::int64_t send_file_operation::send_some(int source_fd, std::size_t wanted) noexcept {
  const descriptor& target = *target_.record;
  auto offset = static_cast<off64_t>(offset_ + done_);
  const blocking_region disk;
  if (!copies_ && target.kind != descriptor_kind::terminal && target.kind != descriptor_kind::shared_socket) {
    const std::int64_t sent =
        write_quietly(wanted, [&] { return ::sendfile64(target.fd, source_fd, &offset, wanted); });
    // It refuses a target that was opened to append, most devices, and some files of /proc.
    if (sent != -EINVAL && sent != -ENOSYS) return sent;
    copies_ = true;
  }
  return copy_from_file(target, source_fd, offset, wanted);
}

bool send_file_operation::attempt() noexcept {
  const descriptor_hold source(source_);
  while (begin_call()) {
    const std::uint64_t left = most_ - done_;
    const auto wanted = static_cast<std::size_t>(std::min<std::uint64_t>(left, longest_transfer));
    const std::int64_t result = source ? send_some(source->fd, wanted) : -EBADF;
    // Zero is the end of the file, where nothing more is wanted.
    if (count(result, result == 0 ? 0 : left)) return true;
    if (result == -EAGAIN) return false;
  }
  return status_.failed();
}

}  // namespace plait::io_detail
