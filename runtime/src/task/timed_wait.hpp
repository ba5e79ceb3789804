#pragma once

#include <plait/runtime/sleep.hpp>

namespace plait::detail {

/// `lowlevel::wait_blocking` with a deadline, for an operation that has no result. False if it has not happened.
template <class Op>
bool wait_blocking_until(Op op, steady_clock::time_point deadline) {
  if (!op.try_complete()) {
    lowlevel::thread_wait thread;
    do {
      const steady_clock::time_point now = steady_clock::now();
      if (now >= deadline) return false;
      sleep_operation timer(deadline, now);
      const lowlevel::ticket wait = thread.next_ticket();
      if (op.begin_wait(wait) && timer.begin_wait(wait)) thread.sleep(wait);
      timer.end_wait();
    } while (!op.end_wait() && !op.try_complete());
  }
  op.take();
  return true;
}

}  // namespace plait::detail
