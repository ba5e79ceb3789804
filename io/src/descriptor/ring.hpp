// One thread's io_uring, used only to make many non-blocking socket calls in one entry to the kernel. No request stays
// in it afterwards, so the thread may block, lose its processor or end without holding any up.
#pragma once

#include <plait/io/detail/transfer.hpp>

#include <memory>

struct io_uring;

namespace plait::io_detail {

inline socket_call* next_of(const socket_call& call) noexcept { return static_cast<socket_call*>(call.next_call); }

/// Makes one call without a ring.
void perform_directly(socket_call& call) noexcept;

class ring {
 public:
  /// Creates the io_uring if there is none. False if it cannot be had, now or for good.
  bool open() noexcept;
  /// Why it cannot be had for good, if so.
  io_status refusal() const noexcept { return refusal_; }

  /// Makes the calls of a list. Returns the first that it could not make, or null.
  socket_call* perform(socket_call* calls) noexcept;

 private:
  struct closer {
    void operator()(io_uring* opened) const noexcept;
  };

  void collect(unsigned count) noexcept;
  void give_up(int error) noexcept;

  std::unique_ptr<io_uring, closer> queues_;
  io_status refusal_;
  unsigned retry_countdown_ = 0;  // requests to turn down before trying again, after a shortage of descriptors
};

}  // namespace plait::io_detail
