#include <plait/sync/semaphore.hpp>

#include "arguments.hpp"

namespace plait {

semaphore::semaphore(quantity permits)
    : total_(sync_detail::require_within("a semaphore's number of permits", permits, 0, most)), free_(permits) {}

void semaphore::refuse(std::int64_t count) const {
  sync_detail::throw_out_of_range("the number of permits asked of this semaphore", count, 0, total_);
}

bool semaphore::enlist(request& who) noexcept {
  const lowlevel::biased_guard hold(lock_);
  if (can_grant(who.count)) return false;
  waiters_.push_back(who);
  return true;
}

void semaphore::delist(request& who) noexcept {
  lowlevel::wake_list wakes;
  const lowlevel::biased_guard hold(lock_);
  if (waiters_.withdraw(who)) grant(wakes);
}

void semaphore::release_to_waiters(std::int64_t count) noexcept {
  lowlevel::wake_list wakes;
  const lowlevel::biased_guard hold(lock_);
  free_ += count;
  grant(wakes);
}

void semaphore::grant(lowlevel::wake_list& wakes) noexcept {
  for (request* next = waiters_.front(); next != nullptr && next->count <= free_; next = waiters_.front()) {
    if (!waiters_.claim(*next, wakes)) continue;
    free_ -= next->count;
    next->mark(lowlevel::waiter::state::completed);
  }
}

}  // namespace plait
