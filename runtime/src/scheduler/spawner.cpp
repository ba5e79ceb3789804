#include <plait/runtime/lowlevel/spawner.hpp>

#include "scheduler/worker.hpp"

namespace plait::lowlevel {

resident_task::resident_task() : scheduler_(&detail::this_scheduler()) { scheduler_->roots().add_residents(1); }

resident_task::~resident_task() { scheduler_->roots().add_residents(-1); }

int spawner::procs() const noexcept { return scheduler_->pool().procs(); }

[[gnu::noinline]] spawner::event_scope::event_scope(detail::scheduler& target) noexcept
    : task_(std::exchange(detail::current.task, nullptr)), submission_(std::exchange(detail::current.submission, 0)) {
  if (detail::current.runtime_id != target.id()) return;  // an outsider's first job is woken work anyway
  const detail::lease open(detail::current.self->hold());
  if (open.get()) detail::enqueuer(target, open.get()).allow_inherited_wakes();
}

[[gnu::noinline]] spawner::event_scope::~event_scope() {
  detail::current.task = task_;
  detail::current.submission = submission_;
}

}  // namespace plait::lowlevel
