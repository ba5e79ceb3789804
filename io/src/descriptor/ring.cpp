#include "descriptor/ring.hpp"

#include <liburing.h>
#include <sys/socket.h>

#include <new>

#include "syscall/system.hpp"

// Present if the program runs under AddressSanitizer, which does not see what a ring reads and writes.
// NOLINTNEXTLINE(bugprone-reserved-identifier, cert-*, readability-*)
extern "C" [[gnu::weak]] void* __asan_region_is_poisoned(void* begin, std::size_t size);

namespace plait::io_detail {
namespace {

constexpr unsigned ring_entries = 64;
constexpr int call_flags = MSG_DONTWAIT | MSG_NOSIGNAL;

/// liburing maps and unmaps with raw system calls, so ThreadSanitizer would take a new ring at an old one's address for
/// the same memory. Closing releases this and opening acquires it, which puts the two in order.
std::atomic<unsigned> rings_closed{0};

std::size_t length_of(const socket_call& call) noexcept { return std::min(call.size, longest_transfer); }

bool has_dead_buffer(socket_call* calls) noexcept {
  if (&__asan_region_is_poisoned == nullptr) return false;
  while (calls != nullptr && __asan_region_is_poisoned(calls->data, length_of(*calls)) == nullptr)
    calls = next_of(*calls);
  return calls != nullptr;
}

int set_up(io_uring& queues) noexcept {
  const int result =
      io_uring_queue_init(ring_entries, &queues, IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN);
  if (result != -EINVAL) return result;
  // Before Linux 6.1 those flags are unknown. Before 5.12, a request may be parked in spite of MSG_DONTWAIT.
  if (const int plain = io_uring_queue_init(ring_entries, &queues, 0); plain < 0) return plain;
  if ((queues.features & IORING_FEAT_NATIVE_WORKERS) != 0) return 0;
  io_uring_queue_exit(&queues);
  return -ENOSYS;
}

}  // namespace

void perform_directly(socket_call& call) noexcept {
  call.result = static_cast<int>(system_call([&] {
    return call.sends ? ::send(call.fd, call.data, length_of(call), call_flags)
                      : ::recv(call.fd, call.data, length_of(call), call_flags);
  }));
}

void ring::closer::operator()(io_uring* opened) const noexcept {
  rings_closed.fetch_add(1, std::memory_order_release);
  io_uring_queue_exit(opened);
  std::default_delete<io_uring>()(opened);
}

bool ring::open() noexcept {
  if (queues_) return true;
  if (refusal_.failed()) return false;
  if (retry_countdown_ != 0) {
    --retry_countdown_;
    return false;
  }
  std::unique_ptr<io_uring> created(new (std::nothrow) io_uring);
  const int result = created ? set_up(*created) : -ENOMEM;
  if (result < 0) {
    give_up(-result);
    return false;
  }
  static_cast<void>(rings_closed.load(std::memory_order_acquire));
  queues_.reset(created.release());
  return true;
}

void ring::give_up(int error) noexcept {
  queues_.reset();
  if (error == EMFILE || error == ENFILE || error == EAGAIN) {
    retry_countdown_ = 1024;
  } else {
    refusal_ = io_status(error);
  }
}

socket_call* ring::perform(socket_call* calls) noexcept {
  if (has_dead_buffer(calls)) return calls;  // a plain call has it reported
  while (calls != nullptr) {
    unsigned queued = 0;
    socket_call* unqueued = calls;
    for (; unqueued != nullptr && queued < ring_entries; unqueued = next_of(*unqueued), ++queued) {
      io_uring_sqe* entry = io_uring_get_sqe(queues_.get());
      if (unqueued->sends) {
        io_uring_prep_send(entry, unqueued->fd, unqueued->data, length_of(*unqueued), call_flags);
      } else {
        io_uring_prep_recv(entry, unqueued->fd, unqueued->data, length_of(*unqueued), call_flags);
      }
      io_uring_sqe_set_data(entry, unqueued);
    }
    const int result = io_uring_submit(queues_.get());
    const auto submitted = static_cast<unsigned>(std::max(result, 0));
    collect(submitted);
    if (submitted < queued) [[unlikely]] {
      // Closing the ring is the only way to take back what the kernel left in it.
      give_up(result < 0 ? -result : EAGAIN);
      for (unsigned made = 0; made < submitted; ++made) calls = next_of(*calls);
      break;
    }
    calls = unqueued;
  }
  return calls;
}

void ring::collect(unsigned count) noexcept {
  while (count != 0) {
    io_uring_cqe* completion = nullptr;
    // They are all there already, so this enters the kernel only if it has put one off.
    if (io_uring_wait_cqe(queues_.get(), &completion) != 0) continue;
    static_cast<socket_call*>(io_uring_cqe_get_data(completion))->result = completion->res;
    io_uring_cqe_seen(queues_.get(), completion);
    --count;
  }
}

}  // namespace plait::io_detail
