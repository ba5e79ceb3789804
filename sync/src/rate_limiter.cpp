#include <plait/runtime/this_task.hpp>
#include <plait/sync/rate_limiter.hpp>

#include "arguments.hpp"

#include <algorithm>

namespace plait {

rate_limiter::rate_limiter(steady_clock::duration period, quantity count, quantity burst)
    : count_(sync_detail::require_within("a rate_limiter's count", count, 1, most)),
      burst_(sync_detail::require_within("a rate_limiter's burst", burst, 1, most)),
      period_(sync_detail::require_positive("a rate_limiter's period", period)),
      credit_(price_of(burst_)) {}

void rate_limiter::refill(steady_clock::time_point now) noexcept {
  if (now <= refilled_) return;  // another thread read the clock later, and came first
  credit_ = std::min(credit_ + credit{(now - refilled_).count()} * count_, price_of(burst_));
  refilled_ = now;
}

/// When the bucket will hold that many.
steady_clock::time_point rate_limiter::time_of(std::int64_t tokens) const noexcept {
  const credit wait = (price_of(tokens) - credit_ + count_ - 1) / count_;
  const auto bounded = static_cast<std::int64_t>(std::clamp<credit>(wait, 0, INT64_MAX));
  return lowlevel::later(refilled_, steady_clock::duration(bounded));
}

void rate_limiter::remove(request& who, lowlevel::wake_list& wakes) noexcept {
  const bool was_first = queue_.front() == &who;
  queue_.remove(who);
  who.queued = false;
  // If the next is between two waits, it finds that it is first when it begins the second.
  if (was_first && !queue_.empty()) queue_.front()->turn.wake_one(wakes, lowlevel::waiter::state::idle);
}

rate_limiter::acquire_operation::acquire_operation(rate_limiter& source, quantity count) : source_(&source) {
  request_.count =
      sync_detail::require_within("the number of tokens asked of this rate_limiter", count, 0, source.burst_);
}

bool rate_limiter::acquire_operation::try_complete() noexcept {
  if (request_.count == 0) return granted_ = true;
  rate_limiter& source = *source_;
  const steady_clock::time_point now = steady_clock::now();
  lowlevel::wake_list wakes;
  const lowlevel::spin_guard guard(source.lock_);
  if (!source.queue_.empty() && source.queue_.front() != &request_) return false;
  source.refill(now);
  if (source.credit_ < source.price_of(request_.count)) return false;
  source.credit_ -= source.price_of(request_.count);
  if (request_.queued) source.remove(request_, wakes);
  return granted_ = true;
}

bool rate_limiter::acquire_operation::begin_wait(lowlevel::ticket wait) noexcept {
  if (request_.count == 0) return false;
  steady_clock::time_point due;
  {
    const lowlevel::spin_guard guard(source_->lock_);
    if (!std::exchange(request_.queued, true)) source_->queue_.push_back(request_);
    if (source_->queue_.front() != &request_) {
      waiter_.bind(wait);
      request_.turn.push_back(waiter_);
      return true;
    }
    due = source_->time_of(request_.count);
  }
  sleep_operation& alarm = alarm_.emplace(due, steady_clock::now());
  return !alarm.attempt() && alarm.begin_wait(wait);
}

bool rate_limiter::acquire_operation::end_wait() noexcept {
  if (!request_.queued) return granted_;
  if (alarm_) alarm_->end_wait();
  if (waiter_.current() == lowlevel::waiter::state::listed) {
    const lowlevel::spin_guard guard(source_->lock_);
    request_.turn.withdraw(waiter_);
  }
  // An operation that has a name outlives its cancelled await, and must not hold up the others.
  if (this_task::is_cancelled()) forfeit();
  return false;
}

void rate_limiter::acquire_operation::forfeit() noexcept {
  if (!request_.queued) return;
  lowlevel::wake_list wakes;
  const lowlevel::spin_guard guard(source_->lock_);
  source_->remove(request_, wakes);
}

void rate_limiter::acquire_operation::restart() {
  if (request_.queued) lowlevel::throw_misuse("another task is still waiting for this operation");
  granted_ = false;
}

}  // namespace plait
