#include <plait/sync/semaphore.hpp>

#include "arguments.hpp"

namespace plait {

semaphore::semaphore(quantity permits)
    : state_(detail::require_within("a semaphore's number of permits", permits, 0, most)), total_(permits) {}

void semaphore::refuse(std::int64_t count) const {
  detail::throw_out_of_range("the number of permits asked of this semaphore", count, 0, total_);
}

bool semaphore::enlist(request& who) noexcept {
  const lowlevel::spin_guard guard(lobby_.lock);
  std::int64_t seen = state_.load(std::memory_order_relaxed);
  while (seen < queued) {
    if (seen >= who.count) return false;
    if (state_.compare_exchange_weak(seen, seen | queued, std::memory_order_relaxed)) break;
  }
  lobby_.waiters.push_back(who);
  return true;
}

void semaphore::delist(request& who) noexcept {
  lowlevel::wake_list wakes;
  const lowlevel::spin_guard guard(lobby_.lock);
  if (lobby_.waiters.withdraw(who)) grant(0, wakes);
}

void semaphore::give_to_waiters(std::int64_t count) noexcept {
  lowlevel::wake_list wakes;
  const lowlevel::spin_guard guard(lobby_.lock);
  if (lobby_.waiters.empty()) {
    state_.fetch_add(count, std::memory_order_release);
  } else {
    grant(count, wakes);
  }
}

void semaphore::grant(std::int64_t returned, lowlevel::wake_list& wakes) noexcept {
  // Acquire and release: those who get these permits, here or in grab(), see what their last holders did.
  std::int64_t spare = (state_.load(std::memory_order_acquire) & ~queued) + returned;
  for (request* next = lobby_.waiters.front(); next != nullptr && next->count <= spare; next = lobby_.waiters.front()) {
    if (!lobby_.waiters.claim(*next, wakes)) continue;
    spare -= next->count;
    next->mark(lowlevel::waiter::state::completed);
  }
  state_.store(lobby_.waiters.empty() ? spare : spare | queued, std::memory_order_release);
}

}  // namespace plait
