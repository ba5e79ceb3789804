#include "descriptor/netpoller.hpp"

#include <plait/io/poller.hpp>
#include <plait/runtime/log.hpp>

#include <sys/epoll.h>

#include "descriptor/descriptor.hpp"
#include "descriptor/ring.hpp"

namespace plait::io_detail {
namespace {

/// The generation's low bits, a bit that keeps clear of the runtime's own tokens, and the number.
constexpr std::uint64_t token_mark = std::uint64_t{1} << 31;
constexpr std::uint64_t token_of(int fd, std::uint64_t generation) noexcept {
  return generation << 32 | token_mark | static_cast<std::uint64_t>(fd);
}

void announce(descriptor_side& side, lowlevel::wake_list& wakes) noexcept {
  ++side.events;
  side.state = readiness::announced;
  wake_for_event(side, wakes);
}

/// Only a worker creates its io_uring: closing one interrupts the next `epoll_wait` of the thread that created it.
ring& this_ring() noexcept {
  thread_local ring own;
  return own;
}

bool ring_is_wanted() noexcept {
#ifdef PLAIT_THREAD_SANITIZER
  // It cannot see that a send through a ring comes before the receive, and would report races that are none.
  return lowlevel::requested_poller() == poller_kind::io_uring;
#else
  return lowlevel::requested_poller() != poller_kind::epoll;
#endif
}

void warn_of_refusal(io_status cause) noexcept {
  static std::atomic<std::uint64_t> warned_runtime{0};
  if (lowlevel::requested_poller() != poller_kind::io_uring) return;
  const std::uint64_t runtime = lowlevel::runtime_serial();
  if (warned_runtime.exchange(runtime, std::memory_order_relaxed) == runtime) return;
  try {
    lowlevel::log(lowlevel::log_level::warning, io_error(cause, "using epoll: io_uring is refused", {}).what());
  } catch (const std::bad_alloc&) {
    lowlevel::log(lowlevel::log_level::warning, "using epoll: io_uring is refused");
  }
}

bool open_ring(ring& own) noexcept {
  if (own.open()) return true;
  if (own.refusal().failed()) warn_of_refusal(own.refusal());
  return false;
}

// NOLINTNEXTLINE(*-virtual-class-destructor): the one instance is never destroyed through its base
class netpoller final : public lowlevel::poller {
 public:
  void on_event(std::uint64_t token, std::uint32_t events, lowlevel::wake_list& wakes) noexcept override {
    const auto fd = static_cast<int>(token & (token_mark - 1));
    descriptor& record = *descriptor_for(fd);  // it exists, since it was watched
    const lowlevel::spin_guard guard(record.lock);
    if (token != token_of(fd, record.generation)) return;
    constexpr std::uint32_t broken = EPOLLHUP | EPOLLERR;
    // A read stops short at urgent data, and before the end, though neither will be announced again.
    constexpr std::uint32_t ends = EPOLLRDHUP | broken;
    const bool stopped_short = (events & (EPOLLPRI | ends)) != 0 && std::exchange(record.short_read_drains, false);
    // Urgent data alone is nothing to read, and a borrower hears of it again at every wait.
    if (stopped_short || (events & (EPOLLIN | ends)) != 0) announce(record.in, wakes);
    if ((events & (EPOLLOUT | broken)) != 0) announce(record.out, wakes);
    if ((events & ends) != 0) [[unlikely]] {
      record.in.hung_up = true;
      if ((events & EPOLLERR) != 0 && is_socket(record.kind)) record.in.failed = true;
      record.close_waiters.wake_all(wakes, lowlevel::waiter::state::idle);
    }
  }

  bool has_waiters() noexcept override { return any_descriptor_has_waiters(); }

  void perform(lowlevel::deferred_call* calls) noexcept override {
    auto* rest = static_cast<socket_call*>(calls);
    if (rest == nullptr) return;
    if (ring& own = this_ring(); rest->next_call != nullptr && open_ring(own)) {
      rest = own.perform(rest);
      if (own.refusal().failed()) warn_of_refusal(own.refusal());
    }
    for (; rest != nullptr; rest = next_of(*rest)) perform_directly(*rest);
  }
};

constinit netpoller the_netpoller;  // NOLINT(*-non-const-global-variables)

}  // namespace

io_status watch_descriptor(descriptor_ref target, bool with_output) noexcept {
  constexpr std::uint32_t input = EPOLLIN | EPOLLPRI | EPOLLRDHUP | EPOLLET;
  if (lowlevel::running_task() == nullptr) return io_status(EOPNOTSUPP);  // `wait_blocking`, with no epoll set at hand
  const int fd = target.record->fd;
  const std::uint32_t events = with_output ? input | EPOLLOUT : input;
  return io_status(lowlevel::watch(the_netpoller, fd, events, token_of(fd, target.generation)).value());
}

bool worth_deferring() noexcept {
  return lowlevel::batching_pays() && ring_is_wanted() && !this_ring().refusal().failed();
}

bool defer_call(socket_call& call) noexcept { return lowlevel::defer(the_netpoller, call); }

}  // namespace plait::io_detail

plait::poller_kind plait::active_poller() {
  if (lowlevel::running_task() == nullptr) lowlevel::throw_misuse("active_poller() must be called from a task");
  const bool has_ring = io_detail::ring_is_wanted() && io_detail::open_ring(io_detail::this_ring());
  return has_ring ? poller_kind::io_uring : poller_kind::epoll;
}
