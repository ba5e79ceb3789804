#pragma once

#include <plait/runtime/task.hpp>

namespace plait {
namespace detail {

/// Returns what `end_blocking_region` needs to tell whether the mark still holds.
std::uint64_t begin_blocking_region() noexcept;
void end_blocking_region(std::uint64_t epoch) noexcept;

}  // namespace detail

namespace lowlevel {

/// Marks the calling thread as in a system call. It keeps its processor unless the monitor finds a use for it, or the
/// last calls from this place in the code were slow.
void enter_syscall() noexcept;

/// Ends the mark. True if the thread has a processor: the same, or one that was idle.
[[nodiscard]] bool exit_syscall() noexcept;

/// The awaiter of a call that may block its thread. `Derived` supplies `void call() noexcept` and `T take()`.
template <class Derived>
class syscall_awaiter : public single_use {
 public:
  bool await_ready() const noexcept { return false; }

  bool await_suspend(task_coroutine coroutine) noexcept {
    detail::thread_context& thread = detail::this_thread();
    if (thread.task->is_cancelled()) return false;
    called_ = true;
    enter_syscall();
    static_cast<Derived&>(*this).call();
    thread.budget -= cost::blocking_call;
    if (exit_syscall() && !thread.must_pause()) return false;
    detail::requeue(coroutine);
    return true;
  }

  decltype(auto) await_resume() {
    require_called();
    return static_cast<Derived&>(*this).take();
  }

 protected:
  /// Throws `cancelled` if that is why the call was not made.
  void require_called() const {
    if (!called_) detail::throw_cancelled();
  }

 private:
  bool called_ = false;
};

}  // namespace lowlevel

template <class F>
class [[nodiscard]] blocking_call : public lowlevel::syscall_awaiter<blocking_call<F>> {
 public:
  using value_type = std::invoke_result_t<F&>;
  static_assert(!detail::awaitable<value_type>, "blocking() takes a plain function; await a coroutine directly");

  explicit blocking_call(F f) : f_(std::move(f)) {}

  void call() noexcept {
    try {
      detail::fill(result_, f_);
    } catch (...) {
      error_ = std::current_exception();
    }
  }

  value_type take() {
    if (error_) std::rethrow_exception(error_);
    return result_.take();
  }

 private:
  F f_;
  [[no_unique_address]] detail::slot<value_type> result_;
  std::exception_ptr error_;
};

/// Calls `f` on this thread, and lets other tasks have the processor if it takes long.
/// Cancelled: `f` is not called; once called, it runs to its end and its result is returned. It can watch
/// `this_task::stop_token()`.
template <class F>
  requires std::invocable<std::decay_t<F>&>
blocking_call<std::decay_t<F>> blocking(F&& f) {
  return blocking_call<std::decay_t<F>>(std::forward<F>(f));
}

/// `blocking` for plain code: marks the thread as blocked while it lives, and then waits for a processor if it lost its
/// own. Regions nest, and do nothing outside a task. If the task is suspended inside one, the mark ends there.
class blocking_region {
 public:
  [[gnu::always_inline]] blocking_region() noexcept : epoch_(detail::begin_blocking_region()) {}
  blocking_region(const blocking_region&) = delete;
  blocking_region& operator=(const blocking_region&) = delete;
  ~blocking_region() { detail::end_blocking_region(epoch_); }

 private:
  std::uint64_t epoch_;
};

}  // namespace plait
