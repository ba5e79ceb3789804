#include <plait/runtime/blocking.hpp>
#include <plait/runtime/log.hpp>
#include <plait/runtime/runtime.hpp>

#include "core/shared_core.hpp"

namespace plait {
namespace {

[[gnu::noinline]] bool is_inside(const detail::scheduler& which) noexcept {
  return detail::current.self != nullptr && &detail::current.self->shared() == &which;
}

/// By the real clock, also in a simulation.
detail::nanos deadline_in(steady_clock::duration span) noexcept {
  const detail::nanos now = detail::monotonic_now();
  return now + std::min<detail::nanos>(span.count(), detail::never - now);
}

}  // namespace

runtime::runtime(const options& settings) : runtime(std::in_place, detail::resolve(settings)) {}

runtime::runtime(std::in_place_t /*resolved*/, detail::settings&& chosen)
    : core_(new detail::shared_core(std::move(chosen))), scheduler_(&core_->shared()) {}

runtime::~runtime() {
  if (scheduler_->is_inherited()) return;
  if (core_->owns_this_thread()) {
    // As when a task calls exit(), and the runtime has static storage.
    lowlevel::log(lowlevel::log_level::error, "a runtime was destroyed by one of its own tasks, so it is left running");
    return;
  }
  const blocking_region region;  // the caller may be a task of another runtime
  core_->let_go();
}

bool runtime::wait_idle_within(steady_clock::duration span) {
  scheduler_->require_own();
  if (is_inside(*scheduler_)) detail::throw_misuse("wait_idle was called inside a task, which would wait for itself");
  const blocking_region region;
  return scheduler_->roots().wait_until_all_finished(deadline_in(span));
}

bool runtime::shut_down_within(steady_clock::duration span) {
  scheduler_->require_own();
  if (core_->owns_this_thread())
    detail::throw_misuse("shutdown was called on one of the runtime's own threads, which would wait for itself");
  shutting_down_ = true;
  const blocking_region region;
  return core_->shut_down(deadline_in(span));
}

void runtime::refuse_outsider() const {
  scheduler_->require_own();
  if (!is_inside(*scheduler_)) detail::scheduler::throw_shut_down();
}

int runtime::procs() const noexcept { return scheduler_->pool().procs(); }

void runtime::set_procs(quantity procs) {
  scheduler_->require_open();
  if (scheduler_->simulated() != nullptr) detail::throw_misuse("a simulated runtime has one processor");
  core_->set_procs(detail::checked_procs(procs));
}

void detail::await_main(runtime& owner, task_record& main) {
  core_of(owner).skip_loops_at_stop();
  core_of(owner).deadlocks().await_main(main);
}

}  // namespace plait
