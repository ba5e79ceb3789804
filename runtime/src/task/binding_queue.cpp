#include <plait/runtime/lowlevel/children.hpp>

namespace plait::detail {

using lowlevel::spin_guard;

void binding_queue::push(const spin_guard& /*locked*/, child_record& task) noexcept {
  task.next_bound = nullptr;
  (first_ == nullptr ? first_ : last_->next_bound) = &task;
  last_ = &task;
}

child_record* binding_queue::pop(const spin_guard& /*locked*/) noexcept {
  return first_ == nullptr ? nullptr : std::exchange(first_, first_->next_bound);
}

bool binding_queue::enter_strand(child_record& task) noexcept {
  const spin_guard locked(lock_);
  if (!std::exchange(busy_, true)) return true;
  push(locked, task);
  return false;
}

child_record* binding_queue::leave_strand() noexcept {
  const spin_guard locked(lock_);
  child_record* next = pop(locked);
  busy_ = next != nullptr;
  return next;
}

worker* binding_queue::pass_to_thread(child_record& task, worker& caller) noexcept {
  const spin_guard locked(lock_);
  if (thread_ == nullptr) return std::exchange(thread_, &caller);
  push(locked, task);
  return thread_;
}

child_record* binding_queue::take_pinned() noexcept { return pop(spin_guard(lock_)); }

}  // namespace plait::detail
