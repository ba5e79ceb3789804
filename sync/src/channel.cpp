#include <plait/runtime/lowlevel/backoff.hpp>
#include <plait/sync/channel_errors.hpp>
#include <plait/sync/detail/channel_state.hpp>

#include "arguments.hpp"

namespace plait::sync_detail {
namespace {

void await_mark(const channel_waiter& who) noexcept {
  for (lowlevel::backoff wait; who.current() == lowlevel::waiter::state::listed;) wait.pause();
}

}  // namespace

void throw_failed_send(transfer outcome) {
  if (outcome == transfer::no_memory) throw std::bad_alloc();
  throw_channel_closed();
}

channel_core::channel_core(quantity capacity)
    : capacity_(static_cast<std::size_t>(require_within("a channel's capacity", capacity, 0))) {}

void channel_core::close_and_wake(lowlevel::wake_list& wakes) noexcept {
  set_summary(closed);
  for (waiter_list* list : {&receivers_, &senders_}) {
    while (channel_waiter* who = claim_first(*list, wakes)) {
      who->outcome = transfer::closed;
      who->mark(lowlevel::waiter::state::completed);
    }
  }
}

bool channel_core::other_end_catches_up(channel_side side) const noexcept {
  auto& [sending, receiving] = *lock_.ends;
  for (lowlevel::idle_spin spin; spin.pause();) {
    if (!(side == channel_side::sending ? sending.is_blocked(receiving) : receiving.is_blocked(sending))) return true;
  }
  return false;
}

void channel_core::delist(channel_side side, channel_waiter& who) noexcept {
  // A partner that is serving this waiter may go on to destroy the channel, so the lock is safe to take only once
  // nobody is, and nobody can.
  who.wait().give_up();
  if (std::atomic_ref(who.picked).load(std::memory_order_relaxed)) return await_mark(who);

  const bool sending = side == channel_side::sending;
  waiter_list& list = sending ? senders_ : receivers_;
  const lowlevel::biased_guard guard(lock_);
  if (list.withdraw(who) && list.empty()) set_summary(summary() & ~(sending ? senders_wait : receivers_wait));
}

bool channel_core::has_partner(const waiter_list& others, const channel_waiter& who) noexcept {
  const channel_waiter* other = others.front();
  while (other != nullptr && other->same_task(who)) other = waiter_list::after(*other);
  return other != nullptr;
}

}  // namespace plait::sync_detail
