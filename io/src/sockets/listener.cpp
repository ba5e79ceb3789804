#include <plait/io/listener.hpp>

#include "descriptor/descriptor.hpp"
#include "sockets/rescue_queue.hpp"
#include "sockets/socket.hpp"

namespace plait::io_detail {
namespace {

/// Linux reports the errors of a connection that failed in the queue as those of `accept`.
bool concerns_only_the_client(std::int64_t result) noexcept {
  constexpr std::array errors{ECONNABORTED, ECONNRESET,   EPROTO, ENETDOWN,    ENETUNREACH,
                              EHOSTDOWN,    EHOSTUNREACH, ENONET, ENOPROTOOPT, EOPNOTSUPP};
  return std::ranges::find(errors, -result) != errors.end();
}

/// Returns what `system_call` does.
std::int64_t accept_from(const descriptor& listener, descriptor_handle& accepted) noexcept {
  for (;;) {
    socket_address peer;
    const std::int64_t fd = system_call(
        [&] { return ::accept4(listener.fd, peer.raw(), peer.size_to_fill(), SOCK_NONBLOCK | SOCK_CLOEXEC); });
    if (concerns_only_the_client(fd)) continue;
    if (fd < 0) return fd;
    const bool adopted = listener.kind == descriptor_kind::adopted_tcp_listener;
    if (adopted) set_no_delay(static_cast<int>(fd));
    accepted = descriptor_handle(static_cast<int>(fd), adopted ? descriptor_kind::tcp : listener.kind, peer.ip(),
                                 listener.label);
    return accepted.empty() ? -ENOMEM : fd;
  }
}

}  // namespace

bool accept_waiter::attempt() noexcept {
  return attempt_call([this](int /*fd*/) { return accept_from(*target_.record, accepted_); });
}

rescue_queue::claim::claim(std::shared_ptr<rescue_queue> owner) : owner_(std::move(owner)) {
  const std::lock_guard guard(owner_->mutex_);
  ++owner_->servers_;
}

rescue_queue::claim::~claim() {
  const std::lock_guard guard(owner_->mutex_);
  if (--owner_->servers_ != 0) return;
  // Nobody will serve them, and a clean end would look like an empty answer.
  for (const descriptor_handle& each : owner_->rescued_) close_descriptor(each.ref(), close_mode::abort);
  owner_->rescued_.clear();
}

std::vector<descriptor_handle> rescue_queue::claim::take() const {
  const std::lock_guard guard(owner_->mutex_);
  return std::exchange(owner_->rescued_, {});
}

void rescue_queue::rescue(descriptor_ref listener) noexcept {
  // More than a queue holds: the bound only keeps a flood of new clients from delaying the close.
  constexpr std::size_t most = 65536;
  const descriptor_hold hold(listener);
  const std::lock_guard guard(mutex_);
  if (!hold || servers_ == 0) return;
  try {
    for (descriptor_handle next; rescued_.size() < most && accept_from(*listener.record, next) >= 0;)
      rescued_.push_back(std::move(next));
  } catch (const std::bad_alloc&) {
    return;  // the rest are reset, as they are when descriptors run out
  }
}

}  // namespace plait::io_detail

namespace plait {

listener_base::listener_base(io_detail::descriptor_handle owned)
    : with_socket_options(std::move(owned)), rescue_queue_(std::make_shared<io_detail::rescue_queue>()) {}

void listener_base::close() noexcept {
  if (rescue_queue_) rescue_queue_->rescue(ref());
  io_object::close();
}

}  // namespace plait
