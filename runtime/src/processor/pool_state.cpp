#include "processor/pool_state.hpp"

#include "probes/probes.hpp"

namespace plait::detail {

void pool_state::give(processor& vacant, holder& to) noexcept {
  assert(vacant.present_holder() == nullptr && !vacant.retired_ && !to.has_processor());
  ++held_;
  add_unshared(vacant.switch_count_, 1);
  vacant.round_began_.store(now_, std::memory_order_relaxed);
  vacant.holder_.store(&to, std::memory_order_release);
  to.resumed_at_ = now_;
  if (!to.is_between_tasks()) note_gain(to.thread_id(), vacant.index());  // between tasks, the next run says as much
  to.receive(vacant);
  if (alarm_.monitor_sleeps() && !counts_.dismissed.load(std::memory_order_relaxed))
    alarm_.note_work(count(counts_.idle) > 0 && count(counts_.sleepers) > 0, now_);
}

void pool_state::give_and_wake(processor& vacant, holder& to) noexcept {
  give(vacant, to);
  follow_up_.to_wake[follow_up_.wake_count++] = &to;
}

processor& pool_state::detach(holder& from) noexcept {
  processor& home = *from.last_processor();
  assert(home.present_holder() == &from);
  --held_;
  from.ownership_.store(holder::ownership::none, std::memory_order_relaxed);
  from.turn_left_ -= now_ - from.resumed_at_;
  home.queue_.share();
  home.holder_.store(nullptr, std::memory_order_relaxed);
  return home;
}

void pool_state::make_idle(processor& vacant) noexcept {
  idle_.push_front(vacant);
  add_unshared(counts_.idle, 1);
}

bool pool_state::take_idle(holder& self) noexcept {
  processor* taken = idle_.pop_front();
  if (taken == nullptr) return false;
  add_unshared(counts_.idle, -1);
  taken->threads_turn_ = turn::none(now_);
  taken->note_caught_up(now_);
  give(*taken, self);
  return true;
}

/// `still_running_` goes first: it is on a CPU anyway, and waking another would make two threads compete for that.
holder* pool_state::next_to_resume() const noexcept {
  return still_running_ != nullptr ? still_running_ : stopped_.front();
}

/// Finds a holder for a processor that has none, and may have work.
void pool_state::place(processor& vacant, recipient first) noexcept {
  if (is_surplus(vacant)) {
    vacant.retired_ = true;
    follow_up_.vacated = &vacant;
    return;
  }
  const bool has_sleeper = count(counts_.sleepers) > count(counts_.idle);
  const bool wants_worker = (first == recipient::tasks || (stopped_.empty() && !has_sleeper)) &&
                            !counts_.dismissed.load(std::memory_order_relaxed);
  if (holder* spare = wants_worker ? spares_.pop_front() : nullptr) {
    add_unshared(counts_.spares, -1);
    follow_up_.used_spare = true;
    waking_spare_ = spare;
    return give_and_wake(vacant, *spare);
  }
  if (holder* next = next_to_resume()) {
    follow_up_.needs_thread = wants_worker;
    unstop(*next);
    if (now_ >= vacant.threads_turn_.ends) vacant.threads_turn_ = turn::unclaimed(now_, time_slice_);
    return give_and_wake(vacant, *next);
  }
  make_idle(vacant);
  follow_up_.vacated = &vacant;
  follow_up_.needs_thread = !has_sleeper;
}

void pool_state::place_after_blocking(processor& vacant, demand waiting) noexcept {
  const bool for_tasks = (waiting.woken || waiting.ordinary) && !threads_have_turn(vacant, waiting.woken);
  place(vacant, for_tasks ? recipient::tasks : recipient::stopped_thread);
}

bool pool_state::threads_have_turn(processor& home, bool woken_waits) noexcept {
  if (stopped_.empty()) return false;
  turn& theirs = home.threads_turn_;
  theirs.passed_over_since = std::max(theirs.passed_over_since, stopped_since_);
  theirs = theirs.renewed(now_, time_slice_);
  return theirs.lasts(now_, woken_waits, time_slice_);
}

void pool_state::stop(holder& self) noexcept {
  if (stopped_.empty()) stopped_since_ = now_;
  self.is_stopped_ = true;
  add_unshared(counts_.stopped, 1);
  holder* later = nullptr;
  for (holder* each = stopped_.back(); each != nullptr && each->rank_ > self.rank_; each = stopped_.before(*each))
    later = each;
  stopped_.insert_before(later, self);
}

void pool_state::unstop(holder& self) noexcept {
  if (!std::exchange(self.is_stopped_, false)) return;
  if (still_running_ == &self) still_running_ = nullptr;
  stopped_.remove(self);
  add_unshared(counts_.stopped, -1);
}

void pool_state::begin_turn(holder& self, int number) const noexcept {
  const thread_turn next = thread_turn::numbered(number, time_slice_);
  self.turns_ = number;
  self.rank_ = now_ + next.patience;
  self.turn_left_ = next.length;
}

void pool_state::mark_long(holder& self) noexcept {
  self.context_->yield_requested.store(true, std::memory_order_relaxed);
  self.is_long_.store(true, std::memory_order_relaxed);
  const submission_id from = self.submission();
  if (self.counted_in_ != no_submission || !is_submission(from) || !global_.add_long_job(from, now_)) return;
  self.counted_in_ = from;
  self.long_since_ = now_;
}

void pool_state::mark_preempted(holder& self, nanos ran) noexcept {
  if (!self.was_preempted_.exchange(true, std::memory_order_relaxed)) {
    add_unshared(counts_.preempted, 1);
    begin_turn(self, 0);
    self.turn_left_ -= ran;
  }
  if (self.turn_left_ <= 0) begin_turn(self, std::min(self.turns_ + 1, thread_turn::last_number));
}

void pool_state::forget_long(holder& self, bool ended) noexcept {
  self.is_long_.store(false, std::memory_order_relaxed);
  if (self.was_preempted_.exchange(false, std::memory_order_relaxed)) add_unshared(counts_.preempted, -1);
  if (self.counted_in_ == no_submission) return;
  global_.remove_long_job(std::exchange(self.counted_in_, no_submission), ended ? now_ - self.long_since_ : 0, now_);
  follow_up_.opened = true;
}

void pool_state::end_run(holder& self) noexcept {
  self.context_->yield_requested.store(false, std::memory_order_relaxed);
  if (self.was_preempted() && self.has_processor()) {
    nanos& since = self.last_processor()->threads_turn_.passed_over_since;
    since = std::max(since, now_);
  }
  unstop(self);
  forget_long(self, true);
}

bool pool_state::take_or_become_spare(holder& self) noexcept {
  assert(!self.is_stopped_ && !self.is_long());
  if (count(counts_.sleepers) < count(counts_.idle)) return take_idle(self);
  spares_.push_front(self);
  add_unshared(counts_.spares, 1);
  return false;
}

bool pool_state::claim(holder& self) noexcept {
  if (waking_spare_ == &self) waking_spare_ = nullptr;
  return self.has_processor();
}

bool pool_state::try_remove_spare(holder& self, int reserve) noexcept {
  if (self.has_processor() || count(counts_.spares) <= reserve) return false;
  spares_.remove(self);
  add_unshared(counts_.spares, -1);
  return true;
}

void pool_state::wake_reserve() noexcept {
  // Under the lock, since a spare that has left the list may end at any moment.
  holder* spare = spares_.back();
  for (int left = tuning::most_reserve_threads; left > 0 && spare != nullptr; --left, spare = spares_.before(*spare))
    spare->wakeup().signal();
}

bool pool_state::pass_on(holder& self) noexcept {
  if (stopped_.empty() && !is_surplus(*self.last_processor())) return false;
  end_run(self);  // it may have been asked to yield just as its task ended
  follow_up_.caller_sleeps = true;
  place(detach(self), recipient::stopped_thread);
  return true;
}

bool pool_state::go_idle(holder& self) noexcept {
  if (pass_on(self)) return false;
  end_run(self);
  make_idle(detach(self));
  if (held_ == 0 && alarm_.monitor_sleeps() && !counts_.dismissed.load(std::memory_order_relaxed))
    alarm_.note_idle(now_);
  if (count(counts_.sleepers) >= count(counts_.idle)) return false;
  add_unshared(counts_.sleepers, 1);
  return true;
}

void pool_state::wake_up(holder& self, bool was_sleeper) noexcept {
  if (was_sleeper) add_unshared(counts_.sleepers, -1);
  take_idle(self);
}

bool pool_state::try_regain_after_call(holder& self) noexcept {
  if (try_regain(self)) return true;
  if (waking_spare_ == nullptr || !stopped_.empty()) return false;
  holder& spare = *std::exchange(waking_spare_, nullptr);
  give(detach(spare), self);
  spares_.push_front(spare);
  add_unshared(counts_.spares, 1);
  return true;
}

bool pool_state::regain_or_stop(holder& self) noexcept {
  self.let_run_.store(false, std::memory_order_relaxed);
  if (try_regain(self)) return true;
  if (self.is_stopped_) return false;
  self.context_->yield_requested.store(true, std::memory_order_relaxed);  // so that end_run() follows
  if (!self.was_preempted()) begin_turn(self, 0);
  stop(self);
  return false;
}

/// A job that waits for a lock, or for another job, keeps its place among those of its submission, or they would all
/// start and wait too. What it waits for may be on a stopped thread.
void pool_state::note_blocked(holder& self, bool waits_for_others, demand& waiting) noexcept {
  if (!waits_for_others) return forget_long(self, false);
  mark_long(self);
  if (!stopped_.empty()) waiting = {};
}

void pool_state::release(holder& self, demand waiting, bool awaits_job) noexcept {
  unstop(self);
  note_blocked(self, awaits_job, waiting);
  if (!self.has_processor()) return;
  processor& home = detach(self);
  add_unshared(counts_.handoffs, 1);
  note_loss(self.thread_id(), home.index(), true);
  place_after_blocking(home, waiting);
}

void pool_state::stop_computing(holder& self) noexcept {
  if (self.has_processor()) return;
  if (still_running_ == &self) still_running_ = nullptr;
  note_loss(self.thread_id(), self.last_processor()->index(), false);
  mark_long(self);
  if (!self.is_stopped_) mark_preempted(self, 0);
  regain_or_stop(self);
}

bool pool_state::make_room(holder& self) noexcept {
  processor& home = *self.last_processor();
  if (!self.has_processor() || count(counts_.idle) > 0 || home.threads_turn_.lasts(now_, true, time_slice_))
    return false;
  follow_up_.needs_thread = spares_.empty();
  return !spares_.empty() && interrupt(home, home.switch_count(), action::preempt_for_tasks, 0, &self) != nullptr;
}

void pool_state::describe(const processor& subject, computing_task& task) const noexcept {
  task.procs = count(counts_.procs);
  task.preempted_threads = count(counts_.preempted);
  task.has_spare = !spares_.empty() || is_surplus(subject);
  const holder* self = subject.present_holder();
  if (self == nullptr) return;
  task.asked = self->is_long();
  task.overran_before = self->submission() == overran;
  task.resumed = self->was_preempted();
  task.threads_turn = subject.threads_turn_;
  const bool outranked = !stopped_.empty() && stopped_.front()->rank_ < self->rank_;
  task.outranked_at = outranked ? 0 : self->resumed_at_ + self->turn_left_;
}

holder* pool_state::interrupt(processor& subject, std::uint32_t switch_count, action what, nanos ran,
                              const holder* caller) noexcept {
  holder* const self = subject.present_holder();
  if (self == nullptr || subject.switch_count() != switch_count || self->is_between_tasks()) return nullptr;
  const bool own = caller != nullptr;
  if (own && caller != self) return nullptr;  // the monitor came first
  // The fence of try_revoke() is issued under the lock, because a holder that concedes goes on to take it in end_run(),
  // and must find the change complete.
  const bool lost = what != action::ask && (own || self->try_revoke());
  mark_long(*self);
  if (!lost) return nullptr;

  follow_up_.caller_sleeps = own;
  detach(*self);
  mark_preempted(*self, ran);
  add_unshared(counts_.preemptions, 1);
  note_loss(self->thread_id(), subject.index(), false);
  if (what == action::preempt_for_tasks) subject.threads_turn_ = turn::none(now_);
  if (what == action::preempt_for_thread) still_running_ = nullptr;  // it may never stop, and must not pass the first
  place(subject, what == action::preempt_for_tasks ? recipient::tasks : recipient::stopped_thread);
  // Unless this is its own handler, it runs on until its next timer signal.
  if (!regain_or_stop(*self) && !own) still_running_ = self;
  return self;
}

holder* pool_state::retake(processor& subject, std::uint32_t switch_count, const blocked_task& task) noexcept {
  holder* const self = subject.present_holder();
  if (self == nullptr || subject.switch_count() != switch_count || !self->try_revoke()) return nullptr;
  detach(*self);
  self->context_->yield_requested.store(true, std::memory_order_relaxed);
  demand waiting = task.waiting;
  note_blocked(*self, task.waits_for_lock, waiting);
  add_unshared(counts_.handoffs, 1);
  note_loss(self->thread_id(), subject.index(), true);
  place_after_blocking(subject, waiting);
  return self;
}

bool pool_state::let_stopped_threads_run() noexcept {
  for (holder* each = stopped_.front(); each != nullptr; each = stopped_.after(*each)) {
    if (follow_up_.wake_count == follow_up_.to_wake.size()) return true;
    if (!each->let_run_.exchange(true, std::memory_order_relaxed)) follow_up_.to_wake[follow_up_.wake_count++] = each;
  }
  return false;
}

bool pool_state::monitor_may_sleep() noexcept {
  if (held_ != 0 || global_.any_is_closed()) return false;
  alarm_.note_sleep(now_);
  return true;
}

void pool_state::review(processor& subject) noexcept {
  if (subject.retired_ == is_surplus(subject)) return;
  if (subject.retired_) {
    subject.retired_ = false;
    return place(subject, recipient::stopped_thread);
  }
  if (subject.present_holder() == nullptr) {
    idle_.remove(subject);
    add_unshared(counts_.idle, -1);
    place(subject, recipient::tasks);
  }
  subject.request_maintenance();
  if (held_ != 0 && alarm_.monitor_sleeps()) alarm_.note_work(false, now_);
}

bool pool_state::dismiss() noexcept {
  counts_.dismissed.store(true, std::memory_order_release);
  for (; !spares_.empty() && follow_up_.wake_count < follow_up_.to_wake.size(); add_unshared(counts_.spares, -1))
    follow_up_.to_wake[follow_up_.wake_count++] = spares_.pop_front();
  return !spares_.empty();
}

void pool_state::check_invariants() const noexcept {
  int idle = 0;
  for (const processor* each = idle_.front(); each != nullptr; each = idle_.after(*each), ++idle)
    assert(each->present_holder() == nullptr && !each->retired_);
  assert(idle == count(counts_.idle) && held_ >= 0 && count(counts_.preempted) >= 0);
  assert(idle_.empty() || stopped_.empty());
  assert(spares_.empty() == (count(counts_.spares) == 0) && stopped_.empty() == (count(counts_.stopped) == 0));
  assert(spares_.empty() || !spares_.front()->has_processor());
  assert(stopped_.empty() || (!stopped_.front()->has_processor() && stopped_.front()->rank_ <= stopped_.back()->rank_));
  assert(follow_up_.wake_count == 0 && follow_up_.vacated == nullptr);
  static_cast<void>(idle);
}

}  // namespace plait::detail
