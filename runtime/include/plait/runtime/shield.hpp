// A shield needs no child task: the task's status holds its cancellation back until the shield ends.
#pragma once

#include <plait/runtime/lowlevel/work.hpp>

namespace plait {
namespace detail {

/// False if the running task is shielded already. After true, `lower_shield` must follow.
bool raise_shield() noexcept;
void lower_shield() noexcept;
/// What stands for a cancellation that ended shielded work, and so was not the task's own.
std::exception_ptr shielded_failure(std::exception_ptr error);
/// The one to throw, when the clean-up of a `finally` has failed. `earlier` may be null.
std::exception_ptr failure_of_finally(std::exception_ptr earlier, std::exception_ptr of_cleanup);

/// `settle`, behind a shield.
template <class T>
class [[nodiscard]] settle_shielded : public settle<T> {
 public:
  using settle<T>::settle;

  bool await_suspend(lowlevel::task_coroutine from) {
    raised_ = raise_shield();
    return settle<T>::await_suspend(from);
  }
  std::exception_ptr await_resume() {
    if (raised_) lower_shield();
    std::exception_ptr error = settle<T>::await_resume();
    if (error) [[unlikely]]
      return shielded_failure(std::move(error));
    return error;
  }

 private:
  bool raised_ = false;
};

template <class T>
task<T> run_shielded(task<T> body) {
  slot<T> result;
  std::exception_ptr error = co_await settle_shielded<T>(std::move(body), result);
  if (error) co_await fail_with(std::move(error));
  co_return result.take();
}

template <class T, class Cleanup>
task<T> run_finally(task<T> body, task<Cleanup> cleanup) {
  slot<T> result;
  slot<Cleanup> unused;
  std::exception_ptr error = co_await settle(std::move(body), result);
  std::exception_ptr later = co_await settle_shielded<Cleanup>(std::move(cleanup), unused);
  if (later) error = failure_of_finally(std::move(error), std::move(later));
  if (error) co_await fail_with(std::move(error));
  co_return result.take();
}

}  // namespace detail

/// Runs `what` out of the reach of this task's cancellation, and of shutdown's. A `timeout` inside it still works.
template <lowlevel::work W>
auto shield(W&& what) {
  return detail::run_shielded(lowlevel::as_task(std::forward<W>(what)));
}

/// Runs `what`, and then `cleanup`, shielded, however `what` ended. If both fail, the first error is thrown and the
/// second logged.
template <lowlevel::work W, lowlevel::work Cleanup>
auto finally(W&& what, Cleanup&& cleanup) {
  return detail::run_finally(lowlevel::as_task(std::forward<W>(what)),
                             lowlevel::as_task(std::forward<Cleanup>(cleanup)));
}

}  // namespace plait
