#include "core/shared_core.hpp"

#include "jobs/shutdown.hpp"
#include "os/threads.hpp"

namespace plait::detail {

bool shared_core::shut_down(nanos deadline) noexcept {
  if (shutdown_begun_.exchange(true)) return await_finish(deadline);
  advance_pools(shared(), pool_stage::dropping);
  const bool ended = end_tasks(life_stage::stopping, deadline);
  if (!ended) {
    abandon_tasks();
    advance_pools(shared(), pool_stage::abandoned);
  }
  ++owners_;  // without a finisher, this keeps an abandoned core for good
  if (!start_finisher() && ended) {
    finish();
    --owners_;
  }
  if (!ended) return false;
  // Even with no time left, an idle runtime must be able to shut down cleanly.
  if (await_finish(std::max(deadline, monotonic_now() + second))) return true;
  holdup_watch::report_threads("shutdown has run out of time, and abandons");
  return false;
}

bool shared_core::start_finisher() noexcept {
  const std::scoped_lock guard(finisher_mutex_);
  try {
    finisher_ = start_service_thread("plait-shutdown", [this] {
      finish();
      leave();
    });
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

void shared_core::finish() noexcept {
  stop();
  finished_ = true;
  finish_news_.signal();
}

bool shared_core::await_finish(nanos deadline) noexcept {
  for (std::uint32_t seen = finish_news_.read(); !finished_; seen = finish_news_.read()) {
    if (has_passed(deadline)) return false;
    finish_news_.wait(seen, deadline);
  }
  const std::scoped_lock guard(finisher_mutex_);
  if (finisher_.joinable()) finisher_.join();
  return true;
}

void shared_core::let_go() noexcept {
  advance_pools(shared(), pool_stage::closed);
  if (finisher_.joinable()) finished_ ? finisher_.join() : finisher_.detach();
  leave();
}

void shared_core::leave() noexcept {
  if (--owners_ == 0) delete this;
}

}  // namespace plait::detail
