// One-thread echo servers with no runtime at all: what the kernel alone costs.
// Usage: bare-echo epoll|uring|batch PORT. They assume that a reply fits the socket's buffer.
#include <liburing.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>

#include "support/sockets.hpp"

namespace benchmarks {
namespace {

using buffer = std::array<char, echo_buffer_size>;

void watch(int poller, int fd, unsigned mode = 0) {
  epoll_event event{EPOLLIN | mode, {.fd = fd}};
  epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event);
}

void open_ring(io_uring& ring, unsigned entries) {
  // Containers often refuse io_uring, and these flags need Linux 6.1.
  if (io_uring_queue_init(entries, &ring, IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN) != 0) {
    not_applicable("echo");
  }
}

[[noreturn]] void serve_epoll(std::uint16_t port) {
  static buffer bytes;
  const int listener = listen_on(port);
  const int poller = epoll_create1(0);
  watch(poller, listener);
  for (std::array<epoll_event, 256> events{};;) {
    for (int i = 0, ready = epoll_wait(poller, events.data(), events.size(), -1); i < ready; ++i) {
      const int fd = events[i].data.fd;
      if (fd == listener) {
        watch(poller, accept(listener, nullptr, nullptr));
      } else if (const ssize_t got = recv(fd, bytes.data(), bytes.size(), 0); got > 0) {
        send(fd, bytes.data(), got, MSG_NOSIGNAL);
      } else {
        close(fd);
      }
    }
  }
}

/// Multishot receives into provided buffers, with deferred task work: io_uring's fastest mode.
class multishot_server {
 public:
  [[noreturn]] void serve(std::uint16_t port) {
    open_ring(ring_, 4096);
    io_uring_buf_reg registration{.ring_addr = reinterpret_cast<std::uintptr_t>(slots_.data()), .ring_entries = count};
    if (io_uring_register_buf_ring(&ring_, &registration, 0) != 0) not_applicable("echo");
    for (std::uint16_t id = 0; id < count; ++id) provide(id);
    queue(accepted, 0, io_uring_prep_multishot_accept, listen_on(port), nullptr, nullptr, 0);

    for (std::array<io_uring_cqe*, 1024> completions{};;) {
      io_uring_submit_and_wait(&ring_, 1);
      const unsigned ready = io_uring_peek_batch_cqe(&ring_, completions.data(), completions.size());
      for (unsigned i = 0; i < ready; ++i) complete(*completions[i]);
      io_uring_cq_advance(&ring_, ready);
    }
  }

 private:
  static constexpr std::uint16_t count = 2048;
  enum step : std::uint8_t { accepted, received, sent };

  template <class Prepare, class... Arguments>
  io_uring_sqe& queue(step kind, std::uint64_t detail, Prepare prepare, Arguments... arguments) {
    io_uring_sqe* entry = io_uring_get_sqe(&ring_);
    prepare(entry, arguments...);
    entry->user_data = detail << 2 | kind;
    return *entry;
  }

  void provide(std::uint16_t id) {
    io_uring_buf& slot = slots_[tail_++ % count];
    slot.addr = reinterpret_cast<std::uintptr_t>(buffers_[id].data());
    slot.len = echo_buffer_size;
    slot.bid = id;
    // The kernel reads the ring's tail from the first slot.
    std::atomic_ref(slots_[0].resv).store(tail_, std::memory_order_release);
  }

  void receive(int fd) {
    io_uring_sqe& entry = queue(received, fd, io_uring_prep_recv_multishot, fd, nullptr, 0, 0);
    entry.flags |= IOSQE_BUFFER_SELECT;
    entry.buf_group = 0;
  }

  void complete(const io_uring_cqe& done) {
    const auto kind = static_cast<step>(done.user_data & 3);
    const auto detail = static_cast<int>(done.user_data >> 2);
    if (kind == accepted) {
      receive(done.res);
    } else if (kind == sent) {
      provide(static_cast<std::uint16_t>(detail));
    } else if (done.res <= 0 && done.res != -ENOBUFS) {
      close(detail);
    } else {
      const unsigned id = done.flags >> IORING_CQE_BUFFER_SHIFT;
      if (done.res > 0) queue(sent, id, io_uring_prep_send, detail, buffers_[id].data(), done.res, MSG_NOSIGNAL);
      if ((done.flags & IORING_CQE_F_MORE) == 0) receive(detail);
    }
  }

  alignas(4096) std::array<io_uring_buf, count> slots_{};
  std::array<buffer, count> buffers_{};
  io_uring ring_{};
  std::uint16_t tail_ = 0;
};

/// Readiness from epoll, then every receive in one ring entry and every send in another.
/// No request is left in the ring between the calls.
[[noreturn]] void serve_batch(std::uint16_t port) {
  constexpr int batch = 64;
  static std::array<buffer, batch> buffers;
  io_uring ring{};
  open_ring(ring, batch);
  std::array<epoll_event, batch> events{};
  std::array<io_uring_cqe*, batch> completions{};
  const auto queue = [&](std::size_t slot, auto prepare, std::size_t size) {
    io_uring_sqe* entry = io_uring_get_sqe(&ring);
    prepare(entry, events[slot].data.fd, buffers[slot].data(), size, MSG_DONTWAIT | MSG_NOSIGNAL);
    entry->user_data = slot;
  };
  const auto flush = [&](auto on_result) {
    const int count = io_uring_submit_and_wait(&ring, io_uring_sq_ready(&ring));
    io_uring_peek_batch_cqe(&ring, completions.data(), count);
    for (int i = 0; i < count; ++i) on_result(completions[i]->user_data, completions[i]->res);
    io_uring_cq_advance(&ring, count);
  };

  const int listener = listen_on(port);
  const int poller = epoll_create1(0);
  watch(poller, listener);
  for (;;) {
    for (int i = 0, ready = epoll_wait(poller, events.data(), batch, -1); i < ready; ++i) {
      if (events[i].data.fd == listener) {
        watch(poller, accept(listener, nullptr, nullptr), EPOLLET);
      } else {
        queue(i, io_uring_prep_recv, echo_buffer_size);
      }
    }
    flush([&](std::size_t slot, int got) {
      if (got > 0) {
        queue(slot, io_uring_prep_send, got);
      } else if (got != -EAGAIN) {
        close(events[slot].data.fd);
      }
    });
    flush([](std::size_t, int) {});
  }
}

}  // namespace
}  // namespace benchmarks

int main(int argc, char** argv) {
  using namespace benchmarks;
  const std::string_view kind = argc == 3 ? argv[1] : "";
  check(kind == "epoll" || kind == "uring" || kind == "batch", "usage: bare-echo epoll|uring|batch PORT");
  const auto port = static_cast<std::uint16_t>(parse_number(argv[2], "PORT", 1, UINT16_MAX));
  if (kind == "epoll") serve_epoll(port);
  if (kind == "batch") serve_batch(port);
  static multishot_server server;
  server.serve(port);
}
