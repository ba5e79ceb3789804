#pragma once

#include <plait/runtime/task.hpp>

namespace plait {
namespace detail {

/// Yields if `Always`, and else when the task has been asked to.
template <bool Always>
class [[nodiscard]] yield_awaiter : public lowlevel::native_awaiter {
 public:
  bool await_ready() const noexcept {
    if constexpr (Always) return false;
    const thread_context& thread = this_thread();
    return !thread.yield_requested.load(std::memory_order_relaxed) && !thread.task->is_cancelled();
  }

  bool await_suspend(lowlevel::task_coroutine coroutine) noexcept {
    cancelled_ = this_thread().task->is_cancelled();
    if (cancelled_) return false;
    requeue(coroutine);
    return true;
  }

  void await_resume() const {
    if (cancelled_) [[unlikely]]
      throw_cancelled();
  }

 private:
  bool cancelled_ = false;
};

}  // namespace detail

/// Lets the other tasks of this processor run first.
inline detail::yield_awaiter<true> yield() noexcept { return {}; }

/// For loops that compute: yields only if the task has had its slice while others wait, and throws if it is cancelled.
inline detail::yield_awaiter<false> checkpoint() noexcept { return {}; }

}  // namespace plait
