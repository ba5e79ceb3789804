#pragma once

#include <plait/runtime/lowlevel/work.hpp>
#include <plait/sync/mutex.hpp>

namespace plait {

/// Runs an initialisation, which may await, to its end exactly once.
class once {
 public:
  /// Creates no coroutine once the work is done.
  template <class W>
  class [[nodiscard]] call_awaiter : public lowlevel::single_use {
   public:
    call_awaiter(once& owner, W&& what) : owner_(&owner), what_(std::move(what)) {}

    auto own() { return lowlevel::own(what_); }

    bool await_ready() const noexcept { return owner_->done(); }
    bool await_suspend(lowlevel::task_coroutine from) {
      return running_.emplace(owner_->run_locked(std::move(what_))).await_suspend(from);
    }
    void await_resume() {
      if (running_) running_->await_resume();
    }

   private:
    once* owner_;
    W what_;
    std::optional<task<>::awaiter> running_;
  };

  /// Runs `what`, a task or a callable, unless an earlier one has succeeded; waits while another is running. If `what`
  /// throws or is cancelled, this caller gets the exception and the next one runs its own.
  template <lowlevel::work W>
  call_awaiter<W> call(W what) PLAIT_LIFETIMEBOUND {
    return {*this, std::move(what)};
  }

  /// Threads: any.
  bool done() const noexcept { return done_.load(std::memory_order_acquire); }

 private:
  template <class W>
  task<> run_locked(W what) {
    const mutex::guard held = co_await mutex_.lock();
    if (done()) co_return;
    static_cast<void>(co_await lowlevel::as_task(std::move(what)));
    // Release: a caller that finds it done() takes no lock, and must see what was initialised.
    done_.store(true, std::memory_order_release);
  }

  std::atomic<bool> done_{false};
  mutex mutex_;
};

}  // namespace plait
