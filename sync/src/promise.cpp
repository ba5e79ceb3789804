#include <plait/runtime/log.hpp>
#include <plait/sync/promise.hpp>

#include <future>

namespace plait::detail {

promise_core::~promise_core() {
  if (!error_ || received_) return;
  try {
    std::rethrow_exception(error_);
  } catch (...) {
    lowlevel::log_current_exception("nobody received the exception of a promise");
  }
}

void promise_core::publish() noexcept {
  lowlevel::wake_list wakes;
  const lowlevel::spin_guard guard(lobby_.lock);
  published_.store(true, std::memory_order_release);
  lobby_.waiters.wake_all(wakes);
}

void promise_core::abandon() noexcept {
  if (!claim()) return;
  fail(std::make_error_code(std::future_errc::broken_promise));
  publish();
}

void promise_core::claim_future() {
  if (has_future_.exchange(true, std::memory_order_relaxed)) lowlevel::throw_misuse("a promise has only one future");
}

void promise_core::throw_failure() {
  received_ = true;
  if (error_) std::rethrow_exception(error_);
  if (code_) lowlevel::throw_error(code_, "future");
}

}  // namespace plait::detail
