#pragma once

#include <plait/runtime/task.hpp>

#include <stop_token>
#include <string>
#include <string_view>

namespace plait {
namespace detail {

/// Yields if `Always`, and else when the monitor has asked for it.
template <bool Always>
class [[nodiscard]] pause : public lowlevel::native_awaiter {
 public:
  bool await_ready() const noexcept {
    if constexpr (Always) return false;
    const thread_context& thread = this_thread();
    return !thread.interrupted.load(std::memory_order_relaxed) && !thread.task->is_cancelled();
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
inline detail::pause<true> yield() noexcept { return {}; }

/// For loops that compute: yields only if the task has had its slice while others wait, and throws if it is cancelled.
inline detail::pause<false> checkpoint() noexcept { return {}; }

/// The running task, from a coroutine or from plain code that it calls.
namespace this_task {

/// Names the task in logs. Throws `std::logic_error` outside a task.
void set_name(std::string_view name);

/// The task's name, or its nearest named parent's; empty if there is none.
std::string name();

/// False outside a task.
bool is_cancelled() noexcept;

/// A token that is stopped when the task is cancelled or timed out. Outside a task, or inside a `shield`, one that
/// never is.
std::stop_token stop_token();

}  // namespace this_task
}  // namespace plait
