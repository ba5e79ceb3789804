// Sleeping until another thread says so. All of it is async-signal-safe.
#pragma once

#include "os/clock.hpp"

namespace plait::detail {

/// Sleeps while `*word == expected`, until woken or until `deadline`. It may return early.
void futex_wait(const void* word, std::uint32_t expected, nanos deadline = never) noexcept;
void futex_wake(const void* word) noexcept;

/// A count of events that a thread can sleep on: read it, test the condition, and then wait with what was read.
class event_count {
 public:
  std::uint32_t read() const noexcept { return count_.load(std::memory_order_seq_cst); }
  void wait(std::uint32_t seen, nanos deadline = never) const noexcept { futex_wait(&count_, seen, deadline); }
  void signal() noexcept {
    count_.fetch_add(1, std::memory_order_seq_cst);
    futex_wake(&count_);
  }

 private:
  std::atomic<std::uint32_t> count_{0};
};

}  // namespace plait::detail
