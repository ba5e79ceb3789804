// What the handles of a channel share: a buffer and two lists of waiters, under one lock.
//
// Invariants, leaving aside waiters whose wait something else has ended:
//   - receivers wait only while the buffer is empty, and senders only while it is full;
//   - both wait at once only if they are cases of one select;
//   - nobody waits on a channel that is closed, or split (see channel_lock.hpp).
// Whoever arrives second moves the value, so a woken task has nothing left to do. The size and a summary of the rest
// can be read without the lock, so an operation that has to wait takes it only once, to enlist.
#pragma once

#include <plait/runtime/lowlevel/budget.hpp>
#include <plait/runtime/lowlevel/wait.hpp>
#include <plait/runtime/quantity.hpp>
#include <plait/sync/detail/outgoing.hpp>
#include <plait/sync/detail/value_queue.hpp>

#include <array>
#include <memory>
#include <optional>

namespace plait::sync_detail {

/// How a send or a receive went.
enum class transfer : std::uint8_t { done, blocked, closed, no_memory, threw };

[[noreturn]] void throw_failed_send(transfer outcome);

struct channel_waiter : lowlevel::waiter {
  void* value = nullptr;  // a sender's outgoing<T>, or a receiver's std::optional<T>
  transfer outcome = transfer::blocked;
  bool picked = false;  // it is off its list, and about to be marked; read without the lock
};

enum class channel_side : std::uint8_t { sending, receiving };

/// The part that does not depend on the type of the values.
class channel_core {
 public:
  explicit channel_core(quantity capacity);
  channel_core(const channel_core&) = delete;
  channel_core& operator=(const channel_core&) = delete;
  ~channel_core() = default;

  std::size_t capacity() const noexcept { return capacity_; }
  bool is_closed() const noexcept { return (summary() & closed) != 0; }
  channel_lock& lock() noexcept { return lock_; }

  /// Takes no lock and no branch.
  template <channel_side Side>
  bool may_be_ready() const noexcept {
    constexpr bool sending = Side == channel_side::sending;
    const std::size_t reasons = summary() & (closed | split | (sending ? receivers_wait : senders_wait));
    if constexpr (sending) return (reasons | (capacity_ - size())) != 0;
    const std::size_t held = size();
    return (reasons | held | (summary() & closed)) != 0;  // as in `receive`
  }

  void delist(channel_side side, channel_waiter& who) noexcept;

 protected:
  using waiter_list = lowlevel::wait_list<channel_waiter>;
  static constexpr unsigned closed = 1;
  static constexpr unsigned senders_wait = 2;
  static constexpr unsigned receivers_wait = 4;
  static constexpr unsigned split = 8;

  /// While the channel is split, it leaves out what the ends have done since they were last counted.
  std::size_t size() const noexcept { return size_.load(std::memory_order_acquire); }
  bool is_split() const noexcept { return (summary() & split) != 0; }

  /// The caller's end of a split channel. One that is close behind the other falls back first: each look at the other's
  /// count costs both of them a cache miss.
  template <channel_side Side>
  channel_end& own_end() const noexcept {
    channel_end& own = Side == channel_side::sending ? lock_.ends->sending : lock_.ends->receiving;
    if (own.is_close_behind()) [[unlikely]]
      lowlevel::idle_spin().pause();
    return own;
  }
  static transfer transfer_of(channel_end::outcome outcome) noexcept {
    return outcome == channel_end::outcome::done ? transfer::done : transfer::blocked;
  }
  /// For a split channel, whose other end is likely to be at work on another core: waits for that a little.
  bool other_end_catches_up(channel_side side) const noexcept;

  // These need the lock, and a channel that is not split.

  void close_and_wake(lowlevel::wake_list& wakes) noexcept;

  /// False if the transfer might succeed now.
  template <channel_side Side>
  bool add_waiter(channel_waiter& who) noexcept {
    constexpr bool sending = Side == channel_side::sending;
    if (size() != (sending ? capacity_ : 0)) return false;
    const unsigned seen = summary();
    if ((seen & (closed | (sending ? receivers_wait : senders_wait))) != 0) [[unlikely]] {
      if ((seen & closed) != 0 || has_partner(sending ? receivers_ : senders_, who)) return false;
    }
    who.picked = false;
    (sending ? senders_ : receivers_).push_back(who);
    set_summary(seen | (sending ? senders_wait : receivers_wait));
    return true;
  }

  // Acquire: whoever finds no split must see the size that its end has left, and whoever finds one must see the ends.
  unsigned summary() const noexcept { return summary_.load(std::memory_order_acquire); }
  // Release: whoever finds that the last value of a closed channel has gone must find it closed.
  void set_size(std::size_t size) noexcept { size_.store(size, std::memory_order_release); }
  // Release: whoever finds the channel closed in is_closed() sees what was done before that.
  void set_summary(unsigned bits) noexcept { summary_.store(bits, std::memory_order_release); }

  /// As `wait_list::claim_first`, but so that `delist` can tell without the lock.
  static channel_waiter* claim_first(waiter_list& list, lowlevel::wake_list& wakes) noexcept {
    while (channel_waiter* who = list.front()) {
      std::atomic_ref(who->picked).store(true, std::memory_order_relaxed);  // the claim publishes it
      if (list.claim(*who, wakes)) return who;
    }
    return nullptr;
  }

  /// Claims the oldest waiter of a side, and has `move` its value. False if nobody waits. If `move` throws, the waiter
  /// is woken to try again.
  template <channel_side Side, class Move>
  [[gnu::always_inline]] bool serve(lowlevel::wake_list& wakes, Move move) {
    constexpr bool sending = Side == channel_side::sending;
    waiter_list& list = sending ? senders_ : receivers_;
    channel_waiter* who = claim_first(list, wakes);
    if (list.empty()) set_summary(summary() & ~(sending ? senders_wait : receivers_wait));
    if (who == nullptr) return false;
    try {
      move(who->value);
    } catch (...) {
      who->mark(lowlevel::waiter::state::idle);
      throw;
    }
    who->outcome = transfer::done;
    who->mark(lowlevel::waiter::state::completed);
    return true;
  }

  channel_lock lock_;

 private:
  static bool has_partner(const waiter_list& others, const channel_waiter& who) noexcept;

  std::atomic<unsigned> summary_{0};
  std::atomic<std::size_t> size_{0};
  std::size_t capacity_;
  waiter_list senders_;
  waiter_list receivers_;
};

template <class T>
class channel_state : public channel_core {
 public:
  static constexpr bool moves_safely = std::is_nothrow_move_constructible_v<T>;

  explicit channel_state(quantity capacity) : channel_core(capacity), buffer_(this->capacity()) {}
  channel_state(const channel_state&) = delete;
  channel_state& operator=(const channel_state&) = delete;
  ~channel_state() {
    // A task that borrowed the last handle may have been the cause of this, and still be leaving.
    {
      const lowlevel::biased_guard last_user(lock_);
      if (is_split()) [[unlikely]]
        end_split();
    }
    for (std::size_t left = size(); left != 0; --left) {
      static_cast<void>(buffer_.front());
      buffer_.pop();
    }
  }

  static std::shared_ptr<channel_state> make(quantity capacity) {
    auto made = std::make_shared<channel_state>(capacity);
    made->self_ = made;
    return made;
  }
  std::shared_ptr<void> share() const noexcept { return self_.lock(); }

  /// The values in the buffer at some recent moment.
  std::size_t count() noexcept {
    if (!is_split()) return size();
    const senders_guard guard(lock_);
    return is_split() ? lock_.ends->size() : size();
  }

  void close() noexcept {
    lowlevel::wake_list wakes;
    const lowlevel::biased_guard guard(lock_);
    if (is_split()) [[unlikely]]
      end_split();
    close_and_wake(wakes);
  }

  /// False if the transfer might succeed now.
  template <channel_side Side>
  bool enlist(channel_waiter& who) noexcept {
    if (is_split() && other_end_catches_up(Side)) [[unlikely]]
      return false;
    const lowlevel::biased_guard guard(lock_);
    if (is_split()) [[unlikely]]
      end_split();
    return add_waiter<Side>(who);
  }

  /// Moves from `value` only if the answer is `done`.
  [[gnu::always_inline]] transfer send(outgoing<T>& value) {
    if ((summary() & (closed | split | receivers_wait)) == 0) {
      if (size() == capacity()) return transfer::blocked;
      const lowlevel::biased_guard guard(lock_);
      if ((summary() & (closed | split | receivers_wait)) == 0) [[likely]]
        return push(value);
    }
    return is_split() ? send_at_own_end(value) : send_slowly(value);
  }

  /// `value` must be empty.
  [[gnu::always_inline]] transfer receive(std::optional<T>& value) {
    if ((summary() & (closed | split | senders_wait)) == 0) {
      // It may have been closed and emptied since the first look.
      if (size() == 0 && !is_closed()) return transfer::blocked;
      const lowlevel::biased_guard guard(lock_);
      if ((summary() & (closed | split | senders_wait)) == 0 && !should_split()) [[likely]]
        return pop(value) ? transfer::done : transfer::blocked;
    }
    return is_split() ? receive_at_own_end(value) : receive_slowly(value);
  }

 private:
  /// Larger values take longer to move to another core than the tasks would gain by staying apart.
  static constexpr bool may_split = moves_safely && sizeof(std::array<T, 1>) <= 256;
  /// With less, the ends would look at each other for every few values.
  static constexpr std::size_t least_capacity_to_split = 16;

  [[gnu::noinline]] transfer send_at_own_end(outgoing<T>& value) noexcept(moves_safely) {
    const auto fill = [&](T* place) {
      value.move_to([place](T&& moved) { std::construct_at(place, std::move(moved)); });
    };
    const channel_end::outcome outcome =
        own_end<channel_side::sending>().template use_next<T>(lock_.ends->receiving, fill);
    return outcome == channel_end::outcome::needs_channel ? send_slowly(value) : transfer_of(outcome);
  }

  [[gnu::noinline]] transfer receive_at_own_end(std::optional<T>& value) noexcept(moves_safely) {
    const auto empty = [&](T* place) {
      value.emplace(std::move(*place));
      std::destroy_at(place);
    };
    const channel_end::outcome outcome =
        own_end<channel_side::receiving>().template use_next<T>(lock_.ends->sending, empty);
    return outcome == channel_end::outcome::needs_channel ? receive_slowly(value) : transfer_of(outcome);
  }

  [[gnu::noinline]] transfer send_slowly(outgoing<T>& value) noexcept(moves_safely) {
    lowlevel::wake_list wakes;
    const lowlevel::biased_guard guard(lock_);
    if ((summary() & closed) != 0) return transfer::closed;
    if (is_split()) return send_in_next_block(value);
    const auto give = [&](void* place) { move_into(*static_cast<std::optional<T>*>(place), value); };
    return serve<channel_side::receiving>(wakes, give) ? transfer::done : push(value);
  }

  [[gnu::noinline]] transfer receive_slowly(std::optional<T>& value) noexcept(moves_safely) {
    lowlevel::wake_list wakes;
    const lowlevel::biased_guard guard(lock_);
    if (should_split()) [[unlikely]]
      try_to_split();
    if (is_split()) return receive_in_next_block(value);
    if (pop(value)) {
      admit_sender(wakes);
      return transfer::done;
    }
    const auto fetch = [&](void* offered) { move_into(value, *static_cast<outgoing<T>*>(offered)); };
    if (serve<channel_side::sending>(wakes, fetch)) return transfer::done;
    return (summary() & closed) != 0 ? transfer::closed : transfer::blocked;
  }

  // The rest needs the lock.

  bool should_split() const noexcept {
    return may_split && lock_.is_contended() && capacity() >= least_capacity_to_split;
  }

  [[gnu::noinline]] void try_to_split() noexcept {
    lock_.forget_contention();
    if (summary() != 0 || size() == 0) return;
    if (!lock_.ends) lock_.ends.reset(new (std::nothrow) channel_ends(capacity()));
    if (!lock_.ends) return;
    auto& [sending, receiving] = *lock_.ends;
    const lowlevel::spin_guard senders(sending.lock());
    const lowlevel::spin_guard receivers(receiving.lock());
    sending.exchange(buffer_.back_places());
    receiving.exchange(buffer_.front_places());
    sending.set_count(size());
    receiving.set_count(0);
    set_summary(split);
  }

  [[gnu::noinline]] void end_split() noexcept {
    auto& [sending, receiving] = *lock_.ends;
    const lowlevel::spin_guard senders(sending.lock());
    const lowlevel::spin_guard receivers(receiving.lock());
    buffer_.move_back_to(sending.exchange({}));
    buffer_.move_front_to(receiving.exchange({}));
    set_size(lock_.ends->size());
    set_summary(0);
  }

  /// For an end that has come to the end of its block.
  [[gnu::noinline]] transfer send_in_next_block(outgoing<T>& value) {
    channel_end& own = lock_.ends->sending;
    const lowlevel::spin_guard senders(own.lock());
    buffer_.move_back_to(own.exchange({}));
    set_size(lock_.ends->size());
    const transfer outcome = push(value);
    own.exchange(buffer_.back_places());
    if (outcome == transfer::done) own.set_count(own.count() + 1);
    return outcome;
  }

  [[gnu::noinline]] transfer receive_in_next_block(std::optional<T>& value) {
    channel_end& own = lock_.ends->receiving;
    const lowlevel::spin_guard receivers(own.lock());
    buffer_.move_front_to(own.exchange({}));
    set_size(lock_.ends->size());
    const bool received = pop(value);
    own.exchange(buffer_.front_places());
    if (received) own.set_count(own.count() + 1);
    return received ? transfer::done : transfer::blocked;
  }

  /// Gives the place that has come free to the oldest sender. With no memory for it, senders wait for later receives.
  void admit_sender(lowlevel::wake_list& wakes) noexcept {
    while ((summary() & senders_wait) != 0 && size() != capacity() && buffer_.reserve()) {
      try {
        serve<channel_side::sending>(wakes, [this](void* offered) { push(*static_cast<outgoing<T>*>(offered)); });
      } catch (...) {  // NOLINT(bugprone-empty-catch): that sender tries again, and meets the exception itself
      }
    }
  }

  static void move_into(std::optional<T>& place, outgoing<T>& value) {
    value.move_to([&](T&& moved) { place.emplace(std::move(moved)); });
  }

  transfer push(outgoing<T>& value) {
    const std::size_t held = size();
    if (held == capacity()) return transfer::blocked;
    if (!buffer_.reserve()) return transfer::no_memory;
    value.move_to([this](T&& moved) { buffer_.push(std::move(moved)); });
    set_size(held + 1);
    return transfer::done;
  }

  bool pop(std::optional<T>& value) {
    const std::size_t held = size();
    if (held == 0) return false;
    value.emplace(std::move(buffer_.front()));
    buffer_.pop();
    set_size(held - 1);
    return true;
  }

  value_queue<T> buffer_;
  std::weak_ptr<void> self_;  // last, away from what each transfer touches
};

}  // namespace plait::sync_detail
