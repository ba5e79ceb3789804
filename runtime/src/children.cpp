#include <plait/runtime/lowlevel/children.hpp>
#include <plait/runtime/spawn.hpp>

#include "entries.hpp"
#include "tasks.hpp"

namespace plait::lowlevel {

using detail::child_record;
using detail::current;
namespace status = detail::status;
namespace traits = detail::traits;

void children::initialise(child_record& child) noexcept {
  detail::inherit_locals(child);
  child.link = this;
  child.traits |= traits::child;
  child.runtime_id().store(parent_.runtime_id().load(std::memory_order_relaxed), std::memory_order_relaxed);
  const bool doomed = !shielded_ && parent_.is_cancelled();
  child.status().store(detail::initial_status(child) | status::reference | (doomed ? status::cancelled : 0) |
                           (binding_ != nullptr ? status::bound : 0),
                       std::memory_order_relaxed);
}

/// Needs the lock. Nobody else knows the child yet.
void children::link(child_record& child) noexcept {
  child.told = cancelled_;
  if (cancelled_) child.status().fetch_or(status::cancelled, std::memory_order_relaxed);
  (cancelled_ ? told_ : running_).push_back(child);
  ++active_;
}

void children::lead(child_record& child) noexcept {
  initialise(child);
  lead_ = &child;
}

[[gnu::noinline]] void children::adopt(child_record& child) noexcept {
  initialise(child);
  {
    const spin_guard guard(lock_);
    if (active_ >= limit_) return held_.push_back(child);
    link(child);
  }
  detail::note_ready(child);
  const auto push = [&](detail::scheduler& owner, detail::processor& home) { owner.push_new(home, child); };
  if (!detail::with_processor(child.runtime_id().load(std::memory_order_relaxed), push)) detail::inject(child);
}

[[gnu::noinline]] void children::fork(child_record& maker, child_record& offer) noexcept {
  initialise(offer);
  maker.offering = true;
  const auto push = [&](detail::scheduler& owner, detail::processor& home) { owner.push_fork(home, offer); };
  if (!detail::with_processor(current.self->runtime_id, push)) detail::inject(offer);
}

void children::enrol(child_record& offer) noexcept {
  const spin_guard guard(lock_);
  link(offer);
  --offers_;
}

[[gnu::noinline]] void children::retract(child_record& maker) noexcept {
  detail::task_record* offer = nullptr;
  {
    const detail::bracket open(*current.self);
    detail::processor* home = open.get();
    offer = home != nullptr ? home->forks.pop(home->gate.alone()) : nullptr;
    if (offer == nullptr) return;
    if (offer->link != this) {
      home->forks.push(offer);
      return current.self->owner.notify(*home);  // a thief may have looked in between
    }
  }
  maker.offering = false;
  if (offer->extras != nullptr) detail::drop_extras(*offer->extras);
  detail::free_record(offer, offer->kind->size);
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
      if (!more && counted && --active_ == 0 && all_ended()) joiner_.wake_one(wakes);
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
    offers_ += child.offering ? 1 : 0;
    if (&child == lead_) {
      lead_ = nullptr;
      lead_interrupted_ = interrupted;
    } else {
      (child.told ? told_ : running_).remove(child);
      --active_;
      admitted = held_.pop_front();
      if (admitted != nullptr) {
        link(*admitted);
      } else {
        vacancies_.wake_all(wakes, waiter::state::idle);
      }
    }
    last = all_ended() && wakes.empty();
    if (all_ended()) joiner_.wake_one(wakes);
  }
  if (admitted != nullptr) schedule(*admitted, false);
  if (last) current.successor = wakes.pop();
}

[[gnu::noinline]] void children::join_awaiter::await_suspend(std::coroutine_handle<> coroutine) noexcept {
  coroutine_ = coroutine;
  run = &wake;
  group_.parent_.resume = static_cast<detail::step&>(*this);
  if ((group_.parent_.status().load(std::memory_order_relaxed) & status::bound) != 0) [[unlikely]]
    static_cast<child_record&>(group_.parent_).joining = true;
  current.successor = group_.lead_;
  // The lead has not started, so nobody else knows the group yet.
  const ticket wait(group_.parent_);
  waiter_.bind(wait);
  group_.joiner_.push_back(waiter_);
  if (deadline_ != nullptr && deadline_->try_complete()) return advance(false);
  if (!park(wait)) advance(false);
}

void children::join_awaiter::wake(detail::step& woken) noexcept { static_cast<join_awaiter&>(woken).advance(true); }

bool children::join_awaiter::park(ticket wait) noexcept {
  if (deadline_ != nullptr && !group_.stopping_) deadline_->begin_wait(wait);
  return wait.park(wait_reason::children, !group_.stopping_ && !group_.shielded_);
}

[[gnu::noinline]] void children::join_awaiter::advance(bool woken) noexcept {
  children& group = group_;
  for (;; woken = false) {
    const bool expired = deadline_ != nullptr && deadline_->end_wait();
    // Only if the last child woke us has it surely left the lock, which goes with the group.
    if (woken && waiter_.current() == waiter::state::completed) break;
    if (!group.stopping_ && (expired || (!group.shielded_ && group.parent_.is_cancelled()))) {
      group.stopping_ = true;
      group.timed_out_ = expired;
      group.cancel();
    }
    const ticket wait(group.parent_);
    {
      const spin_guard guard(group.lock_);
      group.joiner_.withdraw(waiter_);
      if (group.all_ended()) break;
      waiter_.bind(wait);
      group.joiner_.push_back(waiter_);
    }
    if (park(wait)) return;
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
