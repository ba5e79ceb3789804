#include <plait/runtime/detail/fork_join.hpp>

#include "scheduler/entries.hpp"
#include "task/tasks.hpp"

namespace plait::detail {
namespace {

/// A task's first fork gives it a place for the list of its open ones. False if it cannot run branches itself: they
/// must not share its shield, its stop token or its binding.
bool prepare_to_fork(task_record& task) {
  const std::uint32_t seen = task.status().load(std::memory_order_relaxed);
  if ((seen & (status::bound | status::shielded | status::stoppable)) != 0) return false;
  task_extras& extras = own_extras(task);
  // Either cancel() sees this bit, or we see its own.
  if ((task.status().fetch_or(status::forks, std::memory_order_relaxed) & status::cancelled) != 0) {
    const lowlevel::spin_guard guard(task);
    extras.cancelled_from = 0;
  }
  return true;
}

/// The fast paths are given the thread's context: finding it is a call, for all that the compiler knows of a library.
worker& worker_of(thread_context& thread) noexcept { return *static_cast<thread_state&>(thread).self; }

/// Counts a fork. True if its owner should let the processor do its maintenance first. Forks count as task switches
/// there, so that quick ones put it in owner-only mode.
bool ends_round(held_processor home) noexcept {
  // A simulation has no rounds, and what is left in the count of switches depends on when its worker last slept.
  if (current.self->shared().simulated() != nullptr) return --current.budget <= 0;
  return ++home.state().switches >= (home.queue().is_alone() ? tuning::most_forks_per_round : tuning::transfer_size);
}

}  // namespace

fork_join::shared_part::shared_part(fork_join& fork) noexcept
    : group(fork.branches_, fork.owner(), spawn_site(fork.site.get())), join(group.children().settle()) {
  fork.branches_.context = &fork;
}

/// Posts the offer if no thief is at work and the round goes on. It makes no call, so that `begin` saves no registers.
[[gnu::always_inline]] inline bool fork_join::post_alone(thread_context& thread) noexcept {
  if (!is_submission(thread.submission)) return false;
  const runnable offer(*this, thread.submission);
  worker& self = worker_of(thread);
  const lease open = lease::outermost(self.hold());
  const held_processor home = open.get();
  return home && home.queue().is_alone() && ++home.state().switches < tuning::most_forks_per_round &&
         enqueuer(self.shared(), home).try_push_offer(offer);
}

/// The same in any case. False if it has posted nothing, because the round is to end first.
[[gnu::noinline]] bool fork_join::post_and_wake(bool may_pause) noexcept {
  const runnable offer(*this, present_submission());
  bool pauses = false;
  const bool has_processor = with_own_processor([&](enqueuer local, held_processor home) {
    pauses = may_pause && ends_round(home);
    if (!pauses) local.push_offer(offer);
  });
  if (!has_processor) inject_spawned(current.self->shared(), *this, false);
  return !pauses;
}

/// The index of the owner's next branch, or the count if none is left. It takes the offer back with the last.
[[gnu::noinline]] std::size_t fork_join::claim(thread_context& thread) noexcept {
  if (thread.yield_requested.load(std::memory_order_relaxed)) [[unlikely]]
    return yield_owner();
  const lease open = lease::outermost(worker_of(thread).hold());
  const held_processor home = open.get();
  if (!home || home.queue().newest_offer().task() != this) [[unlikely]]
    return branches_.claim();
  // While the offer is here, and no thief can reach it, nobody else knows the fork.
  const std::size_t index = branches_.claimed().load(std::memory_order_relaxed);
  const bool more = index + 1 < branches_.count;
  if (more ? !home.queue().is_alone() : !home.queue().pop(source::offers)) [[unlikely]]
    return branches_.claim();
  if (more) {
    branches_.next = index + 1;
  } else {
    is_.offered = false;
  }
  return index;
}

[[gnu::noinline]] std::size_t fork_join::yield_owner() noexcept {
  requeue(caller);
  return yielded;
}

[[gnu::always_inline]] inline void fork_join::enter(task_record& task) noexcept {
  task_extras& extras = *task.extras;
  link = &task;
  status_word = offer_status;
  locals_ = extras.locals;
  depths_ = &extras.depths;
  depth_ = ++extras.depths.present;
}

template <bool Offers>
[[gnu::noinline]] bool fork_join::begin(thread_context& thread) {
  task_record& task = *thread.task;
  constexpr std::uint32_t relevant = status::forks | status::bound | status::shielded | status::stoppable;
  if ((task.status().load(std::memory_order_relaxed) & relevant) != status::forks) [[unlikely]]
    return begin_first();
  enter(task);
  if (thread.yield_requested.load(std::memory_order_relaxed) || (Offers && !post_alone(thread))) [[unlikely]]
    return begin_slowly();
  return true;
}
template bool fork_join::begin<false>(thread_context&);
template bool fork_join::begin<true>(thread_context&);

[[gnu::noinline]] bool fork_join::begin_first() {
  task_record& task = *current.task;
  link = &task;
  if (!prepare_to_fork(task)) return start_in_child();
  enter(task);
  return begin_slowly();
}

[[gnu::noinline]] bool fork_join::begin_slowly() noexcept {
  if (!current.yield_requested.load(std::memory_order_relaxed) && (!is_.offered || post_and_wake(true))) return true;
  begin_later();
  return false;
}

[[gnu::noinline]] void fork_join::begin_later() noexcept {
  run = [](step& woken) noexcept {
    auto& self = static_cast<fork_join&>(woken);
    self.run = &resume_owner;
    if (self.is_.offered) self.post_and_wake(false);
    self.go_on_from(0);
  };
  if (current.yield_requested.load(std::memory_order_relaxed)) return requeue(caller);
  owner().resume = caller;
  current.successor = &owner();
  current.budget = 0;
}

[[gnu::noinline]] bool fork_join::start_in_child() {
  branches_.next = 0;
  depths_ = nullptr;
  std::construct_at(&shared_, *this);
  shared_.group.start_body();  // if this throws, the group holds nothing that needs destroying
  is_.to_conclude = is_.open = true;
  shared_.join.await_suspend(coroutine_);
  return false;
}

/// A branch that had suspended has returned to the owner.
void fork_join::resume_owner(step& woken) noexcept {
  auto& self = static_cast<fork_join&>(woken);
  self.go_on_from(self.is_.offered && !self.error ? self.claim(current) : self.branches_.count);
}

void fork_join::go_on_from(std::size_t index) noexcept {
  if (!run_from(index)) current.next = coroutine_;
}

[[gnu::noinline]] bool fork_join::run_from(std::size_t index) noexcept {
  // An owner that has yielded may have finished the fork elsewhere, so that test comes first.
  for (; index != yielded && index < branches_.count; index = claim(current)) {
    if (!call_in_place<false>(current, branches_.start(this, index, *this), caller)) return true;
    if (error || !is_.offered) return finish();
  }
  return index == yielded || finish();
}

/// The owner will start no more branches. True if it waits for runners.
[[gnu::noinline]] bool fork_join::finish() noexcept {
  is_.to_conclude = is_.offered || error;
  if (error) set_unwinding(false);
  if (!is_.offered) return false;
  leave();
  if (error && !is_cancellation(error)) runners().fail(std::exchange(error, nullptr), &owner());
  shared_.join.await_suspend(coroutine_);
  return true;
}

/// From now on the owner passes cancellation to the runners itself, as any parent does that joins its children.
void fork_join::leave() noexcept {
  task_record& task = owner();
  task_extras& state = *task.extras;
  drop_branch_name(task);
  std::stop_source used_up(std::nostopstate);
  const lowlevel::spin_guard guard(task);
  if (std::exchange(is_.open, true)) {
    state.open_forks.remove(*this);
  } else {
    std::construct_at(&shared_, *this)->group.share_with(*this);
  }
  shared_.owner_has_left = true;
  if (state.failed_from.load(std::memory_order_relaxed) == depth_)
    state.failed_from.store(task_extras::not_cancelled, std::memory_order_relaxed);
  if (state.cancelled_from != depth_) return;
  // The owner was cancelled only as a branch of this fork. If it has a stop source, one of the branches made that.
  state.cancelled_from = task_extras::not_cancelled;
  task.status().fetch_and(~(status::cancelled | status::stoppable), std::memory_order_relaxed);
  state.stop.swap(used_up);
}

void fork_join::conclude() {
  if (branches_.count != 0 && depths_ != nullptr) {
    drop_branch_name(owner());
    --depths_->present;
  }
  std::exception_ptr failure = std::exchange(error, nullptr);
  const bool was_interrupted = is_cancellation(failure);
  if (is_.open) {
    if (shared_.group.failed()) failure = runners().take_failure();
    std::destroy_at(&shared_);
  }
  if (was_interrupted && is_cancellation(failure)) lowlevel::children().throw_interrupted();
  if (failure) std::rethrow_exception(std::move(failure));
}

task_record* fork_join::accept() noexcept {
  cancel_cause cause = cancel_cause::none;
  {
    task_record& task = owner();
    const lowlevel::spin_guard guard(task);
    if (!std::exchange(is_.open, true)) {
      std::construct_at(&shared_, *this)->group.share_with(*this);
      task.extras->open_forks.push_back(*this);
    }
    // Even if the owner has left: it may not have passed its cancellation on yet.
    if (depth_ >= task.extras->cancelled_from) shared_.cause = cause = cause_of_cancellation(task, depth_);
  }
  if (cause != cancel_cause::none) runners().cancel(true, cause);
  try {
    return &shared_.group.create_runner(locals_);
  } catch (const std::bad_alloc&) {
    fail(std::current_exception());
  }
  runners().let_go();
  return nullptr;
}

void fork_join::fail(std::exception_ptr failure) noexcept {
  runners().fail(std::move(failure), current.task);
  cancel_owner(owner(), this);
}

void fork_join::cancel_owner(task_record& owner, const fork_join* inside) noexcept {
  // Runners own forks in turn, to any depth. So only the thread's outermost call cancels them, from a list.
  static constinit thread_local fork_join* to_cancel = nullptr;
  static constinit thread_local bool is_cancelling = false;

  std::stop_source stop(std::nostopstate);
  cancel_marks marks;
  {
    const lowlevel::spin_guard guard(owner);
    if (inside != nullptr && inside->shared_.owner_has_left) return;
    task_extras& state = *owner.extras;
    const std::uint64_t from = inside != nullptr ? inside->depth_ : 0;
    const bool is_news = from < state.cancelled_from;
    if (is_news) state.cancelled_from = from;
    if (is_news && inside != nullptr) state.failed_from.store(from, std::memory_order_relaxed);
    for (fork_join* each = state.open_forks.front(); is_news && each != nullptr; each = state.open_forks.after(*each)) {
      if (each->depth_ < from || each->shared_.cause != cancel_cause::none) continue;
      each->shared_.cause = cause_of_cancellation(owner, each->depth_);
      each->runners().hold();
      each->shared_.next_to_cancel = std::exchange(to_cancel, each);
    }
    marks = mark_cancelled(owner, 0);
    if (marks.must_stop) stop = state.stop;
  }
  stop.request_stop();  // first, so that an owner which this wakes finds its token stopped
  if (marks.must_schedule) lowlevel::schedule(owner, false);
  if (!std::exchange(is_cancelling, true)) {
    while (fork_join* fork = to_cancel) {
      to_cancel = fork->shared_.next_to_cancel;
      fork->runners().cancel(true, fork->shared_.cause);
      fork->runners().let_go();
    }
    is_cancelling = false;
  }
}

void accept_offer(task_record& offer) noexcept {
  current.task = nullptr;
  current.successor = static_cast<fork_join&>(offer).accept();
}

void cancel_forking_task(task_record& task) noexcept { fork_join::cancel_owner(task, nullptr); }

}  // namespace plait::detail
