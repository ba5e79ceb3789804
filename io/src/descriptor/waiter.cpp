// How an operation learns whether to call the kernel or to wait. The invariants are in descriptor.hpp.
#include <plait/io/readiness.hpp>
#include <plait/runtime/lowlevel/failure.hpp>
#include <plait/runtime/lowlevel/recheck.hpp>

#include <poll.h>

#include "descriptor/descriptor.hpp"
#include "descriptor/netpoller.hpp"

namespace plait::io_detail {
namespace {

/// With the lock held, before and after the call that adds the number to that runtime's set.
void note_watcher(descriptor& record, std::uint64_t runtime) noexcept {
  const bool changed = std::exchange(record.runtime, runtime) != runtime;
  if (changed) record.watched = interest::nothing;
  if (record.listed_in == epoll_sets::none) {
    record.listed_in = epoll_sets::one;
  } else if (changed) {
    record.listed_in = epoll_sets::several;
  }
}

}  // namespace

void report_error(descriptor_ref source, std::error_code error) noexcept {
  if (lowlevel::failure_observer* observer = lowlevel::failure_observer::current())
    observer->on_error(source_id(source), error);
}

void wake_for_event(descriptor_side& side, lowlevel::wake_list& wakes) noexcept {
  while (descriptor_waiter* first = side.waiters.front()) {
    const bool queued = first->is_queued();
    if (!side.waiters.claim(*first, wakes)) continue;
    first->mark(queued ? lowlevel::waiter::state::notified : lowlevel::waiter::state::idle);
    if (queued) return;
  }
}

bool descriptor_waiter::begin_call(bool regardless) noexcept {
  if (target_.record == nullptr && !status_.failed()) status_ = io_errc::closed;
  if (status_.failed()) return false;
  descriptor& record = *target_.record;
  descriptor_side& side = record.side(way_);
  const std::uint64_t runtime = lowlevel::runtime_serial();

  const lowlevel::spin_guard guard(record.lock);
  if (record.generation != target_.generation) {
    status_ = io_errc::closed;
    return false;
  }
  if (access_ == access::exclusive && !has_exclusive_use_) {
    status_ = refusal_in(side.use);
    if (status_.failed()) return false;
    side.use = direction_state::taken;
    has_exclusive_use_ = true;
  }
  const bool trusted = access_ != access::borrowed && is_watched(record, way_, runtime);
  // With nobody watching, what an earlier operation found may be long out of date.
  if (side.state == readiness::exhausted && (trusted || found_exhausted_) && !regardless &&
      !lowlevel::recheck::is_active())
    return false;
  announced_ = side.state == readiness::announced && trusted;
  large_ = side.large;
  events_seen_ = side.events;
  ++record.holds;
  return true;
}

void descriptor_waiter::end_call(call_outcome seen, bool over) noexcept {
  descriptor& record = *target_.record;
  if (status_.failed()) [[unlikely]]
    report_error(target_, error());
  {
    lowlevel::wake_list wakes;
    const lowlevel::spin_guard guard(record.lock);
    descriptor_side& side = record.side(way_);
    if (record.generation == target_.generation) {
      if (side.events == events_seen_) {
        found_exhausted_ =
            seen == call_outcome::exhausted || (seen == call_outcome::short_read && record.short_read_drains);
        // Another shared operation may have found it exhausted meanwhile; `unknown` then costs one call, and loses
        // nothing.
        side.state = found_exhausted_ ? readiness::exhausted : readiness::unknown;
      }
      if (status_.failed()) [[unlikely]]
        side.failed = true;
      if (has_exclusive_use_) {
        side.used = true;
      } else if (is_queued() && over) {
        wake_for_event(side, wakes);  // more may be queued behind what this call took, and will bring no event
      }
    }
    side.large = large_;
    if (over) end_exclusive_use();
    if (!drop_hold(record)) return;
  }
  close_number(record);
}

void descriptor_waiter::end_exclusive_use() noexcept {
  if (!std::exchange(has_exclusive_use_, false) || target_.record->generation != target_.generation) return;
  target_.record->side(way_).use = state_after(half_done_);
}

void descriptor_waiter::abandon() noexcept {
  const lowlevel::spin_guard guard(target_.record->lock);
  end_exclusive_use();
}

bool descriptor_waiter::enlist() noexcept {
  if (target_.record == nullptr || status_.failed()) return false;
  descriptor& record = *target_.record;
  descriptor_side& side = record.side(way_);
  const std::uint64_t runtime = lowlevel::runtime_serial();
  for (bool just_watched = false;; just_watched = true) {
    {
      const lowlevel::spin_guard guard(record.lock);
      if (record.generation != target_.generation || side.state != readiness::exhausted) return false;
      if ((just_watched || access_ != access::borrowed) && is_watched(record, way_, runtime)) {
        if (is_queued()) {
          side.waiters.push_back(*this);
        } else {
          side.waiters.push_front(*this);
        }
        return true;
      }
    }
    if (!watch()) return false;
  }
}

bool descriptor_waiter::watch() noexcept {
  const descriptor_hold hold(target_);
  if (!hold) return false;
  descriptor& record = *target_.record;
  const std::uint64_t runtime = lowlevel::runtime_serial();
  // `watch_descriptor` runs without the lock, so an older request may overwrite a newer one in the kernel: a reader's
  // over a writer's, or a borrower's over a new owner's. So this repeats until `made` is what the record wants.
  using request = std::pair<std::uint64_t, bool>;  // the generation, and whether output is wanted
  for (std::optional<request> made;;) {
    {
      const lowlevel::spin_guard guard(record.lock);
      const bool is_current = record.generation == target_.generation;
      if (is_current) {
        record.wants_output = record.wants_output || way_ == direction::out;
        note_watcher(record, runtime);
      } else if (!made || !record.owned) {
        return false;
      }
      const request wanted(record.generation, record.wants_output);
      if (std::exchange(made, wanted) == wanted) {
        if (is_current) record.watched = record.wants_output ? interest::both : interest::input;
        return is_current;
      }
    }
    status_ = watch_descriptor({&record, made->first}, made->second);
    if (status_.failed()) return false;
  }
}

void descriptor_waiter::report_abandoned() const noexcept {
  if (lowlevel::failure_observer* observer = lowlevel::failure_observer::current())
    observer->on_wait_abandoned(source_id(target_));
}

void descriptor_waiter::delist() noexcept {
  report_abandoned();
  const lowlevel::spin_guard guard(target_.record->lock);
  target_.record->side(way_).waiters.withdraw(*this);
}

void descriptor_waiter::unwatch_borrowed() const noexcept {
  if (target_.record == nullptr || (access_ != access::borrowed && target_.is_watch == 0)) return;
  descriptor& record = *target_.record;
  const lowlevel::spin_guard guard(record.lock);
  // Each operation that still holds it or waits for it calls this function when it ends.
  const bool in_use = record.holds != 0 || !record.in.waiters.empty() || !record.out.waiters.empty();
  if (!record.owned && !in_use) leave_epoll_sets(record);
}

void descriptor_waiter::fail(const char* operation) const {
  const std::string name = name_of(target_);
  unwatch_borrowed();  // `name_of` held it, so a wait that ended meanwhile may have left it in the epoll set
  throw io_error(status_, operation, name);
}

std::int64_t poll_now(int fd, direction way) noexcept {
  return poll_now(fd, static_cast<short>(way == direction::in ? POLLIN : POLLOUT));
}

std::int64_t poll_now(int fd, short events) noexcept {
  pollfd query{.fd = fd, .events = events, .revents = 0};
  const std::int64_t ready = system_call([&] { return ::poll(&query, 1, 0); });
  if (ready == 0) return -EAGAIN;
  return (query.revents & POLLNVAL) != 0 ? -EBADF : ready;
}

readiness_operation::readiness_operation(int fd, direction way) noexcept {
  descriptor* record = descriptor_for(fd);
  if (record == nullptr) {
    status_ = io_status(EBADF);
    return;
  }
  const lowlevel::spin_guard guard(record->lock);
  set_target({record, record->generation}, way, access::borrowed);
  target_.is_foreign = is_foreign(*record) ? 1 : 0;
}

bool readiness_operation::outlasts_watch() noexcept {
  if (target_.is_foreign == 0 || !status_.failed() || error() != make_error_code(io_errc::closed)) return false;
  const lowlevel::spin_guard guard(target_.record->lock);
  if (!is_foreign(*target_.record) || target_.record->closing) return false;
  target_.generation = target_.record->generation;
  forget_outcome();
  return true;
}

bool readiness_operation::attempt() noexcept {
  // The library that owns a watched descriptor may have taken what an event announced.
  const auto ask = [this](int fd) { return announced_ && target_.is_watch == 0 ? 1 : poll_now(fd, way_); };
  bool over = attempt_call(ask);
  while (over && outlasts_watch()) over = attempt_call(ask);
  unwatch_borrowed();
  return over;
}

bool readiness_operation::end_wait() noexcept {
  if (descriptor_operation::end_wait()) return true;
  unwatch_borrowed();
  return false;
}

}  // namespace plait::io_detail
