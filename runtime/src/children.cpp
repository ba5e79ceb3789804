#include <plait/runtime/lowlevel/children.hpp>
#include <plait/runtime/spawn.hpp>

#include "entries.hpp"
#include "tasks.hpp"

namespace plait::lowlevel {

using detail::child_record;
using detail::current;
namespace status = detail::status;
namespace traits = detail::traits;

void children::initialise(child_record& child, bool cancelled) noexcept {
  detail::inherit_locals(child);
  child.link = this;
  child.traits |= traits::child;
  child.told = cancelled;
  child.runtime_id().store(parent_.runtime_id().load(std::memory_order_relaxed), std::memory_order_relaxed);
  const bool doomed = cancelled || (!shielded_ && parent_.is_cancelled());
  child.status().store(detail::initial_status(child) | status::reference | (doomed ? status::cancelled : 0),
                       std::memory_order_relaxed);
}

void children::lead(child_record& child) noexcept {
  initialise(child, false);
  lead_ = &child;
}

[[gnu::noinline]] void children::adopt(child_record& child, bool forked) noexcept {
  {
    const spin_guard guard(lock_);
    initialise(child, cancelled_);
    if (active_ >= limit_) return held_.push_back(child);
    ++active_;
    (cancelled_ ? told_ : running_).push_back(child);
  }
  if (!forked) return schedule(child, false);
  const auto offer = [&](detail::scheduler& owner, detail::processor& home) { owner.push_fork(home, child); };
  if (!detail::with_processor(current.self->runtime_id, offer)) detail::inject(child);
}

[[gnu::noinline]] void children::retract() noexcept {
  detail::task_record* offer = nullptr;
  {
    const detail::bracket open(*current.self);
    if (open.get() == nullptr) return;
    offer = open.get()->forks.pop();
    if (offer == nullptr) return;
    if (offer->link != this) {
      open.get()->forks.push(offer);
      return current.self->owner.notify();  // a thief may have looked in between
    }
  }
  // The caller is another child, so the group does not end here.
  detail::task_record* caller = current.task;
  detail::finish_task(*offer);
  current.task = caller;
}

void children::cancel(bool lead_too) noexcept {
  // Cancelling runs users' stop callbacks, so it happens outside the lock, on children that a reference keeps. The
  // group may end as soon as the lock is left, so between two batches the caller counts as a child.
  std::array<child_record*, 64> batch{};
  bool more = false;
  do {
    std::size_t count = 0;
    wake_list wakes;
    {
      const spin_guard guard(lock_);
      cancelled_ = true;
      const auto take = [&](child_record& child) {
        child.told = true;
        child.status().fetch_add(status::reference, std::memory_order_relaxed);
        batch[count++] = &child;
      };
      if (lead_too && lead_ != nullptr && !lead_->told) take(*lead_);
      while (count < batch.size() && !running_.empty()) {
        child_record& child = *running_.pop_front();
        told_.push_back(child);
        take(child);
      }
      const bool counted = std::exchange(more, !running_.empty());
      if (more && !counted) ++active_;
      if (!more && counted && --active_ == 0 && lead_ == nullptr) joiner_.wake_one(wakes);
    }
    for (child_record* child : std::span(batch).first(count)) {
      detail::cancel(*child);
      detail::release(*child);
    }
  } while (more);
}

void children::note_failure(child_record& child) noexcept {
  std::exception_ptr error = std::move(detail::error_of(child));
  std::destroy_at(&detail::error_of(child));
  child.traits &= static_cast<std::uint8_t>(~traits::failed);
  {
    const spin_guard guard(lock_);
    if (!error_) error_.swap(error);
  }
  if (error) detail::log_lost_exception(&child, error, "a sibling had failed first");
  cancel();
}

[[gnu::noinline]] void children::child_ended(child_record& child) noexcept {
  if ((child.traits & traits::failed) != 0) [[unlikely]]
    note_failure(child);
  const bool interrupted = (child.traits & traits::interrupted) != 0;
  child_record* admitted = nullptr;
  wake_list wakes;
  bool last = false;
  {
    const spin_guard guard(lock_);
    interrupted_ = interrupted_ || interrupted;
    if (&child == lead_) {
      lead_ = nullptr;
      lead_interrupted_ = interrupted;
    } else {
      (child.told ? told_ : running_).remove(child);
      admitted = held_.pop_front();
      if (admitted != nullptr) {
        admitted->told = cancelled_;
        if (cancelled_) admitted->status().fetch_or(status::cancelled, std::memory_order_relaxed);
        (cancelled_ ? told_ : running_).push_back(*admitted);
      } else {
        --active_;
        vacancies_.wake_all(wakes, waiter::state::idle);
      }
    }
    last = lead_ == nullptr && active_ == 0 && wakes.empty();
    if (lead_ == nullptr && active_ == 0) joiner_.wake_one(wakes);
  }
  if (admitted != nullptr) schedule(*admitted, false);
  if (last) current.successor = wakes.pop();
}

[[gnu::noinline]] void children::join_awaiter::await_suspend(std::coroutine_handle<> coroutine) noexcept {
  coroutine_ = coroutine;
  run = [](detail::step& woken) noexcept { static_cast<join_awaiter&>(woken).advance(); };
  group_.parent_.resume = static_cast<detail::step&>(*this);
  current.successor = group_.lead_;
  advance();
}

[[gnu::noinline]] void children::join_awaiter::advance() noexcept {
  children& group = group_;
  detail::task_record& parent = group.parent_;
  for (;;) {
    const bool watching = deadline_ != nullptr && !group.stopping_;
    const bool expired = watching && deadline_->end_wait();
    if (waiter_.current() == waiter::state::completed) {
      // The last child may still be leaving the lock, which goes with the group.
      const spin_guard guard(group.lock_);
      break;
    }
    if (!group.stopping_ &&
        (expired || (!group.shielded_ && parent.is_cancelled()) || (watching && deadline_->try_complete()))) {
      group.stopping_ = true;
      group.timed_out_ = watching && deadline_->end_wait();
      group.cancel();
      continue;
    }

    const ticket wait(parent);
    {
      const spin_guard guard(group.lock_);
      group.joiner_.withdraw(waiter_);
      if (group.lead_ == nullptr && group.active_ == 0) break;
      waiter_.bind(wait);
      group.joiner_.push_back(waiter_);
    }
    if (watching) deadline_->begin_wait(wait);
    if (wait.park(wait_reason::children, !group.stopping_ && !group.shielded_)) return;
  }
  current.next = coroutine_;
}

void children::throw_interrupted() const {
  if (!shielded_ && parent_.is_cancelled()) detail::throw_cancelled();
  detail::throw_error(std::make_error_code(std::errc::operation_canceled), "a child task was cancelled");
}

bool children::vacancy_operation::attempt() const noexcept {
  const spin_guard guard(group_->lock_);
  return group_->active_ < group_->limit_;
}

bool children::vacancy_operation::enlist() noexcept {
  const spin_guard guard(group_->lock_);
  if (group_->active_ < group_->limit_) return false;
  group_->vacancies_.push_back(*this);
  return true;
}

void children::vacancy_operation::delist() noexcept {
  const spin_guard guard(group_->lock_);
  group_->vacancies_.withdraw(*this);
}

}  // namespace plait::lowlevel
