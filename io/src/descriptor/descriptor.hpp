// The record of a descriptor. There is one for each descriptor number, in a table that belongs to the process and is
// never freed, so a late event or a stale handle can always look at it.
//
// Invariants, all under `lock`:
// - The generation changes at each opening and closing. A handle, operation or event of another generation does
// nothing.
// - The number is not closed while it is held, so no call can reach whoever gets the number next.
// - A direction's state is `exhausted` only if no event has come since before the call that found it so. Any later
//   change therefore brings an event, and only then may an operation wait.
// - An operation waits only when the descriptor is in its own runtime's epoll set. It may be in several.
// - The number leaves those sets under the lock: before it is closed or released, or, if it is somebody else's, once no
//   operation holds it or waits for it.
#pragma once

#include <plait/io/detail/descriptor.hpp>
#include <plait/io/detail/exclusive_use.hpp>
#include <plait/runtime/lowlevel/spin_lock.hpp>

#include <string>

#include "syscall/system.hpp"

namespace plait::io_detail {

enum class readiness : std::uint8_t { unknown, announced, exhausted };

enum class interest : std::uint8_t { nothing, input, both };
enum class epoll_sets : std::uint8_t { none, one, several };

struct descriptor_side {
  lowlevel::wait_list<descriptor_waiter> waiters;  // those with `access::queued` come last
  std::uint32_t events = 0;                        // how many epoll has reported
  readiness state = readiness::unknown;
  direction_state use = direction_state::free;
  bool large = false;               // see `descriptor_waiter`
  bool used : 1 = false;            // a stream has been read or written
  bool ended : 1 = false;           // a TCP read has returned 0, or writing has been shut down
  bool failed : 1 = false;          // a call has failed, or epoll has reported an error
  bool hung_up : 1 = false;         // epoll has reported the peer's end, or an error
  bool awaits_hang_up : 1 = false;  // `peer_closed` has joined `close_waiters`
};

struct alignas(64) descriptor {
  descriptor_side& side(direction way) noexcept { return way == direction::in ? in : out; }

  lowlevel::spin_lock lock;
  descriptor_kind kind = descriptor_kind::pipe;  // constant while held
  bool owned = false;                            // by a handle, or by an `fd_watch`
  bool closing = false;                          // the last hold closes the number
  bool short_read_drains = false;                // TCP, until urgent data or the end has been announced
  bool wants_output = false;                // a writer has had to wait; until then, events for room would only be noise
  interest watched = interest::nothing;     // for this generation, in the set of `runtime`
  epoll_sets listed_in = epoll_sets::none;  // an upper bound; `one` means the set of `runtime`
  int fd = -1;                              // constant
  std::uint32_t holds = 0;
  std::uint64_t generation = 0;
  std::uint64_t runtime = 0;  // the serial of the one that watched it last
  descriptor_side in;
  descriptor_side out;

  // No read or write touches this second cache line. The names are constant while held.
  lowlevel::wait_list<> close_waiters;  // also woken by an error, and by the peer's end
  address where;
  std::string label;
};

/// The record of a number, created if need be. Null if memory has run out or the number is beyond the table.
descriptor* descriptor_for(int fd) noexcept;

bool any_descriptor_has_waiters() noexcept;

/// For the child of a `fork`: it has written nothing yet, so closing must not shut down its parent's connections. The
/// locks, holds and waiters are those of threads and tasks that it does not have.
void forget_parents_use() noexcept;

constexpr bool is_socket(descriptor_kind kind) noexcept { return kind <= descriptor_kind::shared_socket; }

/// Whether the number is somebody else's to close. With the lock held.
inline bool is_foreign(const descriptor& record) noexcept {
  return !record.owned || record.kind == descriptor_kind::watched;
}

/// What a `lowlevel::failure_observer` calls one opening of a descriptor; 0 for none.
inline std::uint64_t source_id(descriptor_ref target) noexcept {
  if (target.record == nullptr) return 0;
  return std::uint64_t{target.generation} << 32 | static_cast<std::uint64_t>(target.record->fd);
}

/// With the lock held: starts the next generation, which fails every operation of this one.
void next_generation(descriptor& record, lowlevel::wake_list& wakes) noexcept;

/// With the lock held: wakes every waiter but the queued ones, and the first of those. That one must make its attempt
/// even if it is cancelled, and wakes the next unless it finds nothing.
void wake_for_event(descriptor_side& side, lowlevel::wake_list& wakes) noexcept;

/// As `descriptor_handle::close`.
io_status close_at_once(descriptor_ref target) noexcept;

/// Whether the descriptor is in that runtime's epoll set for `way`. With the lock held.
inline bool is_watched(const descriptor& record, direction way, std::uint64_t runtime) noexcept {
  return record.runtime == runtime && record.watched >= (way == direction::in ? interest::input : interest::both);
}

/// With the lock held, and the number still open.
void leave_epoll_sets(descriptor& record) noexcept;

/// Drops a hold, with the lock held. After true, call `close_number` once the lock is released.
[[nodiscard]] inline bool drop_hold(descriptor& record) noexcept {
  return --record.holds == 0 && std::exchange(record.closing, false);
}
void close_number(descriptor& record) noexcept;

/// Both of those, without the lock held.
void release_hold(descriptor& record) noexcept;

/// Keeps a descriptor's number from being closed.
class descriptor_hold {
 public:
  explicit descriptor_hold(descriptor_ref target) noexcept;
  /// Throws `io_errc::closed` where the other would be false.
  descriptor_hold(descriptor_ref target, const char* operation);
  descriptor_hold(const descriptor_hold&) = delete;
  descriptor_hold& operator=(const descriptor_hold&) = delete;
  ~descriptor_hold();

  /// False if it had been closed.
  explicit operator bool() const noexcept { return record_ != nullptr; }
  const descriptor* operator->() const noexcept { return record_; }

 private:
  descriptor* record_ = nullptr;
};

/// What errors call a descriptor.
std::string name_of(descriptor_ref target);

/// Asks the kernel whether `fd` is ready. Returns `-EAGAIN` if not, and otherwise as `system_call`.
std::int64_t poll_now(int fd, direction way) noexcept;
/// The same for any of `poll`'s events.
std::int64_t poll_now(int fd, short events) noexcept;

template <class Call>
bool descriptor_waiter::attempt_call(Call call) noexcept {
  if (!begin_call()) return status_.failed();
  const std::int64_t result = call(target_.record->fd);
  const bool over = result != -EAGAIN;
  if (over) status_ = status_of(result);
  end_call(over ? call_outcome::open : call_outcome::exhausted, over);
  return over;
}

}  // namespace plait::io_detail
