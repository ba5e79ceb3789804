#include <plait/runtime/lowlevel/children.hpp>
#include <plait/runtime/lowlevel/failure.hpp>
#include <plait/runtime/spawn.hpp>

#include "scheduler/entries.hpp"
#include "structured/child_shard.hpp"
#include "task/tasks.hpp"

namespace plait::lowlevel {

using detail::child_record;
using detail::child_shard;
using detail::current;
namespace status = detail::status;
namespace traits = detail::traits;

namespace {

/// Call it before the child is marked as cancelled. Of two causes that come at once, either may stay.
void note_cause(child_record& child, cancel_cause cause) noexcept {
  const std::uint32_t seen = child.status().load(std::memory_order_relaxed);
  // One that forks may be cancelled only as a branch, which passes.
  if ((seen & (status::cancelled | status::cancel_pending)) == 0 ||
      ((seen & status::forks) != 0 && child.cause.load(std::memory_order_relaxed) == cancel_cause::none))
    child.cause.store(cause, std::memory_order_relaxed);
}

}  // namespace

void children::initialise(child_record& child) noexcept {
  detail::inherit_locals(child);
  child.link = this;
  child.traits |= traits::child;
  child.runtime_id().store(parent_.runtime_id().load(std::memory_order_relaxed), std::memory_order_relaxed);
  const bool starts_cancelled = !beside_parent_ && parent_.is_cancelled();
  child.status().store(detail::initial_status(child) | status::reference | (starts_cancelled ? status::cancelled : 0) |
                           (binding_ != nullptr ? status::bound : 0),
                       std::memory_order_relaxed);
}

/// Needs the lock. Nobody else knows the child yet.
void children::link(child_record& child) noexcept {
  child.cancel_sent = cause_ != cancel_cause::none;
  if (child.cancel_sent) {
    note_cause(child, cause_);
    child.status().fetch_or(status::cancelled, std::memory_order_relaxed);
  }
  running_.push_back(child);
  ++active_;
}

void children::start_body(child_record& child) noexcept {
  initialise(child);
  body_ = &child;
}

/// Needs the lock.
inline bool children::needs_shard() const noexcept {
  return active_ >= child_shard::size && limit_ == SIZE_MAX && binding_ == nullptr && cause_ == cancel_cause::none;
}

[[gnu::always_inline]] inline void children::admit(child_record& child) noexcept {
  bool is_large = false;
  {
    const spin_guard guard(lock_);
    if (active_ >= limit_) return held_.push_back(child);
    link(child);
    is_large = needs_shard();
  }
  if (is_large) [[unlikely]]
    form_shard();
  detail::note_ready(child);
  detail::queue_spawned(child, child.runtime_id().load(std::memory_order_relaxed), false);
}

[[gnu::noinline]] void children::adopt(child_record& child) noexcept {
  initialise(child);
  admit(child);
}

[[gnu::noinline]] child_record& children::adopt_retained(child_record& child) noexcept {
  initialise(child);
  child.status().fetch_add(status::reference, std::memory_order_relaxed);
  admit(child);
  return child;
}

void children::form_shard() noexcept {
  std::unique_ptr<child_shard> made;
  try {
    made = std::make_unique<child_shard>();
  } catch (const std::bad_alloc&) {
    return;  // the children stay under the group's lock
  }
  const spin_guard guard(lock_);
  if (!needs_shard()) return;
  for (std::size_t i = 0; i < child_shard::size; ++i) made->members.push_back(*running_.pop_front());
  active_ -= child_shard::size;
  const spin_guard forming(made->lock);
  for (child_record* each = made->members.front(); each != nullptr; each = decltype(running_)::after(*each)) {
    each->shard = made.get();
    // Release: child_ended() reads the pointer without the group's lock.
    each->in_shard.store(true, std::memory_order_release);
  }
  shards_.push_back(*made.release());
}

[[gnu::noinline]] void children::fork(child_record& owner, child_record& offer) noexcept {
  initialise(offer);
  owner.offering = true;
  const auto push = [&](detail::enqueuer local, detail::held_processor /*home*/) {
    local.push_offer(detail::runnable(offer, detail::present_submission()));
  };
  if (!detail::with_own_processor(push)) detail::inject_spawned(current.self->shared(), offer, false);
}

void children::link_offer(child_record& offer) noexcept {
  const spin_guard guard(lock_);
  link(offer);
  --offers_;
}

void children::hold() noexcept {
  const spin_guard guard(lock_);
  ++offers_;
}

void children::let_go() noexcept {
  wake_list wakes;
  const spin_guard guard(lock_);
  if (--offers_ == 0 && all_ended()) joiner_.wake_one(wakes);
}

[[gnu::noinline]] void children::retract(child_record& owner) noexcept {
  detail::task_record* offer = nullptr;
  {
    const detail::lease open(current.self->hold());
    const detail::held_processor home = open.get();
    const detail::runnable newest = home ? home.queue().pop(detail::source::offers) : detail::runnable();
    offer = newest.task();
    if (offer == nullptr) return;
    if (!detail::is_offer_of(*offer, this)) {
      home.queue().push(detail::source::offers, newest);
      return current.self->shared().searching().wake_for(home);  // a thief may have looked in between
    }
  }
  owner.offering = false;
  if (offer->extras != nullptr) detail::drop_extras(*offer->extras);
  detail::free_record(offer, offer->kind->size);
}

namespace {

child_record* retain(child_record& child) noexcept {
  child.status().fetch_add(status::reference, std::memory_order_relaxed);
  return &child;
}

template <class T>
bool has_uncancelled(const intrusive_list<T>& list) noexcept {
  return !list.empty() && !list.front()->cancel_sent;
}

template <class T>
T& mark_first_cancelled(intrusive_list<T>& list) noexcept {
  T& first = *list.pop_front();
  first.cancel_sent = true;
  list.push_back(first);
  return first;
}

/// Returns `use(timer)`, or false if there is no deadline.
template <class Use>
bool with_timer(children::join_deadline deadline, Use use) noexcept {
  if (sleep_operation* const* steady = std::get_if<0>(&deadline)) return *steady != nullptr && use(**steady);
  clock_sleep_operation* const other = *std::get_if<1>(&deadline);
  return other != nullptr && use(*other);
}

/// Ends the timer's wait. True if its time has come, which one that `retries` learns only by another attempt.
constexpr auto has_expired = []<class Timer>(Timer& timer) {
  return timer.end_wait() || (Timer::retries && timer.try_complete());
};

/// True if the child was the last of its shard, which the caller must then take from the group.
bool leave_shard(child_record& child, bool interrupted) noexcept {
  child_shard& own = *child.shard;
  const spin_guard guard(own.lock);
  own.members.remove(child);
  own.interrupted = own.interrupted || interrupted;
  return own.members.empty();
}

}  // namespace

/// Needs the lock. Takes references to one shard, or else to as many other children as fit, and returns their number.
std::size_t children::retain_uncancelled(std::span<child_record*> batch) noexcept {
  std::size_t count = 0;
  if (has_uncancelled(shards_)) {
    child_shard& first = mark_first_cancelled(shards_);
    const spin_guard guard(first.lock);
    for (child_record* each = first.members.front(); each != nullptr; each = decltype(running_)::after(*each))
      batch[count++] = retain(*each);
    return count;
  }
  while (count < batch.size() && has_uncancelled(running_)) batch[count++] = retain(mark_first_cancelled(running_));
  return count;
}

void children::cancel(bool body_too, cancel_cause cause) noexcept {
  // Cancelling runs users' stop callbacks, so it happens outside the lock, on children that a reference keeps. The
  // group may end as soon as the lock is left, so between two batches the caller counts as an offer: as a child, it
  // would fill a place below the limit.
  std::array<child_record*, child_shard::size + 1> batch{};
  bool more = false;
  do {
    std::size_t count = 0;
    wake_list wakes;
    {
      const spin_guard guard(lock_);
      if (cause_ == cancel_cause::none) cause_ = cause;
      if (body_too && body_ != nullptr && !std::exchange(body_->cancel_sent, true)) batch[count++] = retain(*body_);
      count += retain_uncancelled(std::span(batch).subspan(count));
      const bool counted = std::exchange(more, has_uncancelled(shards_) || has_uncancelled(running_));
      if (more && !counted) ++offers_;
      if (!more && counted && --offers_ == 0 && all_ended()) joiner_.wake_one(wakes);
    }
    for (child_record* child : std::span(batch).first(count)) {
      detail::cancel_child(*child, cause);
      detail::release(*child);
    }
  } while (more);
}

void children::note_failure(child_record& child) noexcept { fail(detail::take_error(child), &child); }

void children::fail(std::exception_ptr error, detail::task_record* task) noexcept {
  {
    const spin_guard guard(lock_);
    if (!error_) std::swap(error_, error);
  }
  if (error) detail::log_lost_exception(task, error, "a sibling had failed first");
  cancel(true, cancel_cause::failed_sibling);
}

/// Needs the lock. Returns a held child that takes this one's place, or null.
inline child_record* children::unlink(child_record& child, wake_list& wakes) noexcept {
  running_.remove(child);
  --active_;
  child_record* admitted = held_.pop_front();
  if (admitted != nullptr) {
    link(*admitted);
  } else {
    vacancies_.wake_all(wakes, waiter::state::idle);
  }
  return admitted;
}

[[gnu::noinline]] void children::child_ended(child_record& child) noexcept {
  if ((child.traits & traits::failed) != 0) [[unlikely]]
    note_failure(child);
  const bool interrupted = (child.traits & traits::interrupted) != 0;
  const bool was_in_shard = child.in_shard.load(std::memory_order_acquire);
  if (was_in_shard && !leave_shard(child, interrupted)) return;

  std::unique_ptr<child_shard> emptied;
  child_record* admitted = nullptr;
  wake_list wakes;
  bool last = false;
  {
    const spin_guard guard(lock_);
    interrupted_ = interrupted_ || interrupted;
    offers_ += child.offering ? 1 : 0;
    if (&child == body_) {
      body_ = nullptr;
      body_interrupted_ = interrupted;
    } else if (!child.in_shard.load(std::memory_order_relaxed)) {
      admitted = unlink(child, wakes);
    } else if (was_in_shard || leave_shard(child, interrupted)) {
      emptied.reset(child.shard);
      shards_.remove(*emptied);
      interrupted_ = interrupted_ || emptied->interrupted;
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
  if (group_.beside_parent_) return advance(false);
  current.successor = group_.body_;
  // The body has not started, so nobody else knows the group yet.
  const ticket wait(group_.parent_);
  waiter_.bind(wait);
  group_.joiner_.push_back(waiter_);
  if (with_timer(group_.deadline_, [](auto& timer) { return timer.try_complete(); })) return advance(false);
  if (!park(wait)) advance(false);
}

void children::join_awaiter::wake(detail::step& woken) noexcept { static_cast<join_awaiter&>(woken).advance(true); }

bool children::join_awaiter::park(ticket wait) noexcept {
  const auto is_due = [wait](auto& timer) { return !timer.begin_wait(wait); };
  if (!group_.stopping_ && with_timer(group_.deadline_, is_due)) return false;
  return wait.park(wait_reason::children, !group_.stopping_);
}

[[gnu::noinline]] void children::join_awaiter::advance(bool woken) noexcept {
  children& group = group_;
  for (;; woken = false) {
    const bool expired = with_timer(group.deadline_, has_expired);
    // Only if the last child woke us has it surely left the lock, which goes with the group.
    if (woken && waiter_.current() == waiter::state::completed) break;
    if (!group.stopping_ && (expired || group.parent_.is_cancelled())) {
      group.stopping_ = true;
      group.timed_out_ = expired;
      group.cancel(true, expired ? cancel_cause::deadline : detail::cause_of_cancellation(group.parent_));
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

steady_clock::time_point children::deadline() const noexcept {
  if (clock_sleep_operation* const* other = std::get_if<1>(&deadline_); other != nullptr && *other != nullptr)
    return (*other)->estimate();
  sleep_operation* const* steady = std::get_if<0>(&deadline_);
  return steady != nullptr && *steady != nullptr ? (*steady)->deadline : steady_clock::time_point::max();
}

std::exception_ptr children::interruption() const {
  if (parent_.is_cancelled()) return std::make_exception_ptr(cancelled{});
  return std::make_exception_ptr(
      std::system_error(std::make_error_code(std::errc::operation_canceled), "a child task was cancelled"));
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

void plait::detail::cancel_child(child_record& child, cancel_cause cause) noexcept {
  lowlevel::note_cause(child, cause);
  cancel(child);
}
