#include "jobs/pool_core.hpp"

#include <plait/runtime/lowlevel/backoff.hpp>

#include "os/affinity.hpp"
#include "task/tasks.hpp"

#include <algorithm>

namespace plait::detail {
namespace {

/// A runner that lingers on the only CPU would keep the submitter from it.
std::size_t most_lingering_runners(const scheduler& target) noexcept {
  if (target.simulated() != nullptr || process_has_one_cpu()) return 0;
  return static_cast<std::size_t>(count_cpus_of(0));
}

}  // namespace

pool_core::pool_core(scheduler& target, std::size_t concurrency, std::size_t queue_limit)
    : scheduler_(target), queue_limit_(queue_limit), cpus_(most_lingering_runners(target)) {
  resize(concurrency);
}

// The inbox.

bool pool_core::try_post(job_entry& job) noexcept {
  const lowlevel::spin_guard guard(inbox_.lock);
  if (inbox_.room == 0) return false;
  --inbox_.room;
  inbox_.jobs.push_back(job);
  add_unshared(inbox_.count, 1);
  return true;
}

void pool_core::collect() noexcept {
  if (inbox_.count.load(std::memory_order_relaxed) == 0) return;
  const lowlevel::spin_guard guard(inbox_.lock);
  queue_.append(inbox_.jobs, inbox_.count.load(std::memory_order_relaxed));
  inbox_.count.store(0, std::memory_order_relaxed);
}

void pool_core::close_inbox() noexcept {
  if (!std::exchange(inbox_is_open_, false)) return;
  {
    const lowlevel::spin_guard guard(inbox_.lock);
    inbox_.room = 0;
  }
  collect();
}

/// For a closed inbox, just after a job has been queued: if that needs a runner, `settle` is about to start one.
void pool_core::open_inbox_if_safe() noexcept {
  if (stage_ != pool_stage::open || !has_room() || !submitters_.empty()) return;
  const lowlevel::spin_guard guard(inbox_.lock);
  inbox_.room = queue_limit_ - queue_.size() - reserved_;
  inbox_is_open_ = true;
}

// The invariants.

bool pool_core::has_reached(pool_watcher::goal wanted) const noexcept {
  using goal = pool_watcher::goal;
  if (wanted == goal::finished && stage_ == pool_stage::abandoned) return true;
  if (slots_.taken() != 0 || dropping_ != 0) return false;
  return (queue_.empty() || (wanted == goal::quiet && paused_)) && (wanted != goal::finished || runners_out_ == 0);
}

void pool_core::wake_waiters(lowlevel::wake_list& wakes) noexcept {
  const bool refuses = stage_ >= pool_stage::closed;
  while (refuses || has_room()) {
    job_submitter* who = submitters_.claim_first(wakes);
    if (who == nullptr) break;
    who->refused = refuses;
    if (!refuses) queue_.push(who->job->release(), who->level);
    who->mark(lowlevel::waiter::state::completed);
  }
  if (watchers_.empty() || (slots_.taken() != 0 && stage_ != pool_stage::abandoned)) return;
  collect();
  for (pool_watcher* next = watchers_.front(); next != nullptr;) {
    pool_watcher& who = *std::exchange(next, decltype(watchers_)::after(*next));
    if (has_reached(who.wanted) && watchers_.claim(who, wakes)) who.mark(lowlevel::waiter::state::completed);
  }
}

void pool_core::choose_runner(change& locked) noexcept {
  runner& chosen = *idle_runners_.pop_front();
  ++runners_out_;
  ++spares_;
  launching_.fetch_add(1, std::memory_order_relaxed);
  if (const nanos since = std::exchange(idle_since_, 0); since != 0)
    lingering_pays_ = monotonic_now() - since < 2 * tuning::pool_linger;

  const auto procs = static_cast<std::size_t>(scheduler_.pool().procs());
  chosen.wants_threads = concurrency_ > procs;
  locked.later.to_launch = &chosen;
  // Once jobs could fill the CPUs, one more is not worth preempting them at once, as woken work would.
  if (slots_.taken() >= std::clamp<std::size_t>(cpus_, 1, procs)) locked.later.launch_as = task_class::ordinary;
}

void pool_core::settle(change& locked) noexcept {
  if (!submitters_.empty() || !watchers_.empty()) wake_waiters(locked.later.wakes);
  if (spares_ == 0 && may_start()) {
    if (queue_.empty()) close_inbox();
    // If every runner is out, one of them has no slot, and is on its way to take_next().
    if (!queue_.empty() && !idle_runners_.empty()) choose_runner(locked);
  }
  const bool has_news = !queue_.empty() || stage_ != pool_stage::open;
  if (has_news != has_news_.load(std::memory_order_relaxed)) has_news_.store(has_news, std::memory_order_relaxed);
}

// Submitters.

bool pool_core::is_caller_inside() const noexcept {
  const job_entry* caller = running_job();
  return caller != nullptr && caller->pool == this;
}

bool pool_core::accepts_from_caller() const noexcept {
  return stage_ < pool_stage::closed || (stage_ == pool_stage::closed && is_caller_inside());
}

void pool_core::accept(job_submitter& who) noexcept {
  who.refused = !accepts_from_caller();
  if (who.refused) return;
  queue_.push(who.job->release(), who.level);
  open_inbox_if_safe();
}

bool pool_core::offer(job_submitter& who, bool may_exceed_limit, bool enlist) noexcept {
  const change locked(*this);
  close_inbox();
  if (has_room() || may_exceed_limit || stage_ >= pool_stage::closed) {
    accept(who);
    return true;
  }
  if (enlist) submitters_.push_back(who);
  return false;
}

void pool_core::delist(job_submitter& who) noexcept {
  const lowlevel::spin_guard guard(lock_);
  submitters_.withdraw(who);
}

std::error_code pool_core::reserve() noexcept {
  const change locked(*this);
  close_inbox();
  if (!accepts_from_caller()) return std::make_error_code(std::errc::operation_canceled);
  if (!has_room()) return std::make_error_code(std::errc::resource_unavailable_try_again);
  ++reserved_;
  return {};
}

void pool_core::end_reservation(job_submitter* who) noexcept {
  const change locked(*this);
  close_inbox();
  --reserved_;
  if (who != nullptr) accept(*who);
}

// Runners.

void pool_core::retire(runner& self) noexcept {
  self.runtime_id().store(0, std::memory_order_relaxed);  // so that it is not counted among the active tasks
  idle_runners_.push_front(self);
  --runners_out_;
}

/// For a runner that is counted as spare.
inline job_entry* pool_core::start_first(runner& self, change& locked) noexcept {
  job_entry* job = may_start() ? queue_.claim_first(locked.later.emptied) : nullptr;
  if (job == nullptr) {
    self.may_linger = lingering_pays_ && may_start() && stage_ == pool_stage::open && spares_ <= cpus_;
    return nullptr;
  }
  --spares_;
  job->slot = self.last_slot = slots_.take(self.last_slot, concurrency_);
  job->next = job->previous = nullptr;
  if (!is_plain(*job)) retire(self);
  return job;
}

job_entry* pool_core::take(runner& self, bool leaves) noexcept {
  change locked(*this);
  collect();
  job_entry* job = start_first(self, locked);
  if (job == nullptr && leaves) {
    --spares_;
    idle_since_ = self.idle_since;
    retire(self);
  }
  return job;
}

job_entry* pool_core::take_next(runner& self, bool holds_slot, bool goes_on) noexcept {
  change locked(*this);
  if (holds_slot) slots_.give_back(self.last_slot);
  ++spares_;
  if (!goes_on) return nullptr;
  // With an empty queue the inbox is left to fill for a moment, or each of its jobs would be fetched singly.
  if (!queue_.empty() && queue_.has_only_low_priorities()) collect();
  return start_first(self, locked);
}

bool pool_core::run_here(job_entry& job) noexcept {
  task_record& task = *job.task;
  task.traits |= traits::started;
  begin_job(task, scheduler_);
  run_in_place(task);
  const bool holds_slot = leave_slot(job);
  announce_end(task, true);
  return holds_slot;
}

void pool_core::finish(job_entry& job) noexcept {
  const std::size_t slot = job.slot;
  const bool holds_slot = leave_slot(job);
  announce_end(*job.task, true);  // first, so that its handle says `done()` once `wait` has returned
  if (!holds_slot) return;
  const change locked(*this);
  slots_.give_back(slot);
}

// Dropping.

void pool_core::finish_dropping(job_list& jobs, std::size_t count) noexcept {
  while (job_entry* job = jobs.pop_front()) drop_job(*job);
  const change locked(*this);
  dropping_ -= count;
}

void pool_core::drop(job_entry& job) noexcept {
  job_list one;
  {
    change locked(*this);
    collect();
    queue_.remove(job, locked.later.emptied);
    one.push_back(job);
    ++dropping_;
  }
  finish_dropping(one, 1);
}

std::size_t pool_core::purge() noexcept {
  job_list jobs;
  std::size_t count = 0;
  job_queue::levels emptied;
  {
    const change locked(*this);
    collect();
    for (job_queue::level last; job_entry* job = queue_.claim_first(last); ++count) {
      jobs.push_back(*job);
      emptied.insert(std::exchange(last, {}));
    }
    dropping_ += count;
  }
  finish_dropping(jobs, count);
  return count;
}

// The rest.

bool pool_core::watch(pool_watcher& who, bool enlist) noexcept {
  const change locked(*this);
  collect();
  if (has_reached(who.wanted)) return true;
  if (enlist) watchers_.push_back(who);
  return false;
}

void pool_core::delist(pool_watcher& who) noexcept {
  const lowlevel::spin_guard guard(lock_);
  watchers_.withdraw(who);
}

void pool_core::set_paused(bool paused) noexcept {
  const change locked(*this);
  if (stage_ == pool_stage::open) paused_ = paused;
}

void pool_core::resize(std::size_t concurrency) {
  const std::scoped_lock guard(resize_mutex_);
  std::vector<runner::owner> added;
  while (runners_.size() + added.size() < concurrency) added.push_back(runner::create(*this));
  runners_.reserve(concurrency);
  const change locked(*this);
  if (stage_ >= pool_stage::closed) return;  // the runtime may be gone before a new runner is queued
  for (runner::owner& each : added) idle_runners_.push_back(*runners_.emplace_back(std::move(each)));
  concurrency_ = concurrency;
}

void pool_core::advance_to(pool_stage next) noexcept {
  {
    const change locked(*this);
    stage_ = std::max(stage_, next);
    close_inbox();
    // What is about to be dropped must not start.
    paused_ = stage_ >= pool_stage::dropping;
  }
  if (next >= pool_stage::dropping) purge();
  // Acquire: the runners that were being launched are among the runtime's root tasks now.
  for (lowlevel::backoff waiting; launching_.load(std::memory_order_acquire) != 0;) waiting.pause();
}

void pool_core::mark_inherited() noexcept {
  lock_ = inbox_.lock = {};
  inbox_.room = 0;
  launching_ = 0;
  submitters_ = {};
  watchers_ = {};
  stage_ = pool_stage::abandoned;
  paused_ = inherited_ = true;
}

pool_core::counts pool_core::read() noexcept {
  const lowlevel::spin_guard guard(lock_);
  return {.queued = queue_.size() + inbox_.count.load(std::memory_order_relaxed),
          .running = slots_.taken(),
          .concurrency = concurrency_,
          .paused = paused_,
          .stage = stage_};
}

}  // namespace plait::detail
