#include <plait/runtime/log.hpp>
#include <plait/sync/promise.hpp>

#include <future>

namespace plait::sync_detail {

promise_core::~promise_core() {
  if (received_ || code_ == std::make_error_code(std::future_errc::broken_promise)) return;
  try {
    throw_failure();
  } catch (...) {
    lowlevel::log_current_exception(error_ ? "nobody received the exception of a promise"
                                           : "nobody received the error of a promise");
  }
}

std::error_code promise_core::receive_code() noexcept {
  if (code_) received_ = true;
  return code_;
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

}  // namespace plait::sync_detail
