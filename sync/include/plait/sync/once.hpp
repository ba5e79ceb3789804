#pragma once

#include <plait/runtime/detail/work.hpp>
#include <plait/sync/mutex.hpp>

namespace plait {

/// Runs an initialisation, which may await, to its end exactly once.
class once {
 public:
  /// Runs `what`, a task or a callable, unless an earlier one has succeeded; waits while another is running. If `what`
  /// throws or is cancelled, this caller gets the exception and the next one runs its own.
  template <detail::work W>
  task<> call(W what) {
    if (done()) co_return;
    const mutex::guard turn = co_await mutex_.lock();
    if (done()) co_return;
    static_cast<void>(co_await detail::as_task(std::move(what)));
    // Release: a caller that finds it done() takes no lock, and must see what was initialised.
    done_.store(true, std::memory_order_release);
  }

  /// Threads: any.
  bool done() const noexcept { return done_.load(std::memory_order_acquire); }

 private:
  std::atomic<bool> done_{false};
  mutex mutex_;
};

}  // namespace plait
