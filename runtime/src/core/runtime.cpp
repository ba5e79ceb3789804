#include <plait/runtime/blocking.hpp>
#include <plait/runtime/log.hpp>
#include <plait/runtime/runtime.hpp>

#include "core/runtime_core.hpp"
#include "jobs/shutdown.hpp"

namespace plait {
namespace {

[[gnu::noinline]] bool is_inside(const detail::scheduler& which) noexcept {
  return detail::current.self != nullptr && &detail::current.self->shared() == &which;
}

}  // namespace

runtime::runtime(const options& settings) : runtime(std::in_place, detail::resolve(settings)) {}

runtime::runtime(std::in_place_t /*resolved*/, detail::settings&& chosen)
    : core_(new detail::runtime_core(std::move(chosen))), scheduler_(&core_->shared()) {}

runtime::~runtime() {
  if (is_inside(*scheduler_)) {
    // As when a task calls exit(), and the runtime has static storage.
    lowlevel::log(lowlevel::log_level::error, "a runtime was destroyed by one of its own tasks, so it is left running");
    return;
  }
  const blocking_region region;  // the caller may be a task of another runtime
  advance_pools(*scheduler_, detail::pool_stage::closed);
  delete core_;
}

void runtime::wait_idle() {
  if (is_inside(*scheduler_)) detail::throw_misuse("wait_idle was called inside a task, which would wait for itself");
  const blocking_region region;
  scheduler_->roots().wait_until_all_finished();
}

int runtime::procs() const noexcept { return scheduler_->pool().procs(); }

void runtime::set_procs(quantity procs) {
  if (scheduler_->simulated() != nullptr) detail::throw_misuse("a simulated runtime has one processor");
  core_->set_procs(detail::checked_procs(procs));
}

void detail::await_main(runtime& owner, task_record& main) { core_of(owner).deadlocks().await_main(main); }

}  // namespace plait
