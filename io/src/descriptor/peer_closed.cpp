// Waiting for the other side's end without reading up to it. The poller records the end in `descriptor_side::hung_up`.
#include <plait/io/readiness.hpp>
#include <plait/runtime/lowlevel/poller.hpp>
#include <plait/runtime/lowlevel/recheck.hpp>

#include <poll.h>

#include "descriptor/descriptor.hpp"

namespace plait::io_detail {

bool peer_closed_operation::is_over() noexcept {
  const descriptor& record = *target_.record;
  if (record.generation != target_.generation) status_ = io_errc::closed;
  peer_ended_ = record.in.hung_up || record.in.ended;
  return status_.failed() || peer_ended_;
}

bool peer_closed_operation::attempt() noexcept {
  if (target_.record == nullptr) {
    status_ = io_errc::closed;
    return true;
  }
  descriptor& record = *target_.record;
  const std::uint64_t runtime = lowlevel::runtime_serial();
  {
    const lowlevel::spin_guard guard(record.lock);
    if (is_over()) return true;
    if (is_watched(record, direction::in, runtime) && !lowlevel::recheck::is_active()) return false;
    ++record.holds;
  }
  // If this call fails, the poller still tells.
  const std::int64_t hung_up = poll_now(record.fd, POLLRDHUP);
  release_hold(record);
  return peer_ended_ = hung_up > 0;
}

bool peer_closed_operation::enlist() noexcept {
  if (target_.record == nullptr) return false;
  descriptor& record = *target_.record;
  const std::uint64_t runtime = lowlevel::runtime_serial();
  do {
    const lowlevel::spin_guard guard(record.lock);
    if (is_over()) return false;
    // A file has no peer, and epoll refuses it.
    if (record.kind == descriptor_kind::disk || is_watched(record, direction::in, runtime)) {
      record.in.awaits_hang_up = true;
      record.close_waiters.push_back(*this);
      return true;
    }
  } while (watch());
  return false;
}

bool peer_closed_operation::end_wait() noexcept {
  if (!descriptor_operation::end_wait()) return false;
  // A close on this side completes the wait without an attempt.
  if (!peer_ended_ && !status_.failed()) status_ = io_errc::closed;
  return true;
}

void peer_closed_operation::delist() noexcept {
  const lowlevel::spin_guard guard(target_.record->lock);
  target_.record->close_waiters.withdraw(*this);
}

}  // namespace plait::io_detail
