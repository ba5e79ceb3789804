#pragma once

#include <plait/sync/detail/channel_operations.hpp>

namespace plait {

/// The capacity of a channel whose sends never wait.
inline constexpr std::size_t unbounded = std::numeric_limits<std::int64_t>::max();

/// A first-in, first-out queue between any number of senders and receivers, on any runtimes or threads.
///
/// This is a handle: copies share one channel, which lives as long as any of them. Moving copies too, so a handle is
/// never empty. An operation borrows the handle that created it, until it becomes a task.
template <class T>
class channel {
  static_assert(std::is_object_v<T> && !std::is_const_v<T> && std::is_move_constructible_v<T>,
                "a channel carries movable values: use std::monostate for none, and a pointer for a reference");

  template <class U>
  static constexpr bool makes_value = std::convertible_to<U, T> && !std::same_as<U, T>;

 public:
  using value_type = T;
  using send_operation = sync_detail::send_operation<T>;
  using receive_operation = sync_detail::receive_operation<T>;

  /// A rendezvous: each send waits for its receive.
  channel() : channel(0) {}
  /// Holds up to `capacity` values, and takes memory as they come. Throws `std::system_error(invalid_argument)` if that
  /// is negative.
  explicit channel(quantity capacity) : state_(sync_detail::channel_state<T>::make(capacity)) {}
  channel(const channel&) = default;
  channel& operator=(const channel&) = default;
  ~channel() = default;

  /// Waits for room or for a receiver. Throws `channel_closed` if the channel is closed first. Within the expression
  /// that calls it, it moves from `value` only if it succeeds. A send that outlives that expression takes the value
  /// with it. Cancelled: nothing was sent.
  send_operation send(sync_detail::rvalue_argument<T>&& value) const PLAIT_LIFETIMEBOUND  // NOLINT(*-param-not-moved)
    requires(!sync_detail::is_plain_value<T>)
  {
    return send_operation(*state_, value, state_->lock());
  }
  /// The same for a value that is copied or converted, which happens at once.
  template <class U = T>
    requires(makes_value<U> || (sync_detail::is_plain_value<T> && std::same_as<U, T>))
  send_operation send(U&& value) const PLAIT_LIFETIMEBOUND {
    return send_operation(*state_, std::in_place, std::forward<U>(value));
  }
  /// The same for a braced list, which is the only argument that leaves `Braced` as its default.
  template <std::same_as<T&&> Braced = T &&>
    requires(!sync_detail::is_plain_value<T>)
  send_operation send(Braced value) const PLAIT_LIFETIMEBOUND {
    return send_operation(*state_, std::in_place, std::move(value));
  }

  /// A `send` that borrows `value` until it ends or becomes a task, and moves from it only if it succeeds. So stored
  /// sends can offer one value to several channels.
  send_operation send_from(T& value PLAIT_LIFETIMEBOUND) const PLAIT_LIFETIMEBOUND {
    return send_operation(*state_, value);
  }

  /// Waits for the next value; empty once the channel is closed and drained. Cancelled: no value was taken.
  receive_operation recv() const noexcept PLAIT_LIFETIMEBOUND { return receive_operation(*state_); }

  /// Sends if that needs no wait. Else the error is `channel_errc::full` or `closed`, and `value` is left as it was.
  result<> try_send(T&& value) const {  // NOLINT(*-rvalue-reference-param-not-moved)
    sync_detail::outgoing<T> offered(value);
    const sync_detail::transfer outcome = state_->send(offered);
    if (outcome == sync_detail::transfer::done) return {};
    if (outcome == sync_detail::transfer::no_memory) sync_detail::throw_failed_send(outcome);
    return make_error_code(outcome == sync_detail::transfer::closed ? channel_errc::closed : channel_errc::full);
  }
  result<> try_send(const T& value) const { return try_send(T(value)); }

  /// Receives if that needs no wait. Else the error is `channel_errc::empty`, or `closed` once it is also drained.
  result<T> try_recv() const {
    std::optional<T> value;
    const sync_detail::transfer outcome = state_->receive(value);
    if (value) return result<T>(std::in_place, std::move(*value));
    return make_error_code(outcome == sync_detail::transfer::closed ? channel_errc::closed : channel_errc::empty);
  }

  /// `send` and `recv` for a thread, or for plain code in a task. Cancellation does not end them.
  template <std::convertible_to<T> U = T>
  void blocking_send(U&& value) const {
    lowlevel::wait_blocking(send(std::forward<U>(value)));
  }
  std::optional<T> blocking_recv() const { return lowlevel::wait_blocking(recv()); }

  /// Fails the sends that wait, and all later ones. What was sent can still be received. Closing again does nothing.
  void close() const noexcept { state_->close(); }

  bool is_closed() const noexcept { return state_->is_closed(); }
  /// The values in the buffer at some recent moment.
  std::size_t size() const noexcept { return state_->count(); }
  std::size_t capacity() const noexcept { return state_->capacity(); }

  /// Whether both are handles of one channel.
  bool operator==(const channel&) const = default;

 private:
  std::shared_ptr<sync_detail::channel_state<T>> state_;
};

}  // namespace plait
