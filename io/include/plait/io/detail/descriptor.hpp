// What every socket, pipe and file is made of: a handle that owns a descriptor, and the waiter of an operation on it.
#pragma once

#include <plait/io/address.hpp>
#include <plait/io/errors.hpp>
#include <plait/runtime/lowlevel/operation.hpp>

namespace plait::io_detail {

struct descriptor;

/// How a descriptor is read and written.
enum class descriptor_kind : std::uint8_t {
  tcp,                   // a socket on which a short read means that nothing is left
  adopted_tcp_listener,  // whose queue may hold connections from before plait set its options
  socket,                // any other socket of this object's own
  shared_socket,         // a standard stream: it may be in blocking mode, and stays open after the close
  pipe,                  // anything else that is in non-blocking mode
  terminal,              // has readiness, but shares its blocking mode with other processes
  disk,                  // is always ready, and may block
  watched,               // an `fd_watch`'s: another library makes the calls on it, and closes it
};

enum class direction : std::uint8_t { in, out };

/// Names one opening of a descriptor. It is safe to use for ever: after the close, operations on it only fail.
struct descriptor_ref {
  descriptor* record = nullptr;
  std::uint64_t generation : 61 = 0;
  std::uint64_t is_socket : 1 = 0;
  std::uint64_t is_watch : 1 = 0;    // of `descriptor_kind::watched`
  std::uint64_t is_foreign : 1 = 0;  // borrowed by its number, from somebody other than plait
};

/// -1 once it is closed.
int number_of(descriptor_ref target) noexcept;

/// Tells the running task's `lowlevel::failure_observer` of an error on `source`, which may be empty.
void report_error(descriptor_ref source, std::error_code error) noexcept;

/// Owns a descriptor. Closing does not change the handle, so any thread may close while others start operations.
class descriptor_handle {
 public:
  descriptor_handle() noexcept = default;
  /// Takes over `fd`, which errors will call `label`, or else `where`. The handle is empty, with the cause in `errno`,
  /// if `fd` is negative or memory has run out.
  descriptor_handle(int fd, descriptor_kind kind, const address& where, std::string_view label = {}) noexcept;
  descriptor_handle(descriptor_handle&& other) noexcept : ref_(std::exchange(other.ref_, {})) {}
  descriptor_handle& operator=(descriptor_handle other) noexcept {
    std::swap(ref_, other.ref_);
    return *this;
  }
  ~descriptor_handle() {
    if (!empty()) discard();
  }

  bool empty() const noexcept { return ref_.record == nullptr; }
  descriptor_ref ref() const noexcept { return ref_; }
  /// -1 once closed.
  int number() const noexcept { return number_of(ref_); }

  /// Fails the pending operations. If one of them is in a system call, the descriptor is closed when that returns.
  io_status close() const noexcept;
  /// Fails the pending operations, and gives the descriptor away.
  int release() const;

 private:
  /// Closes, and logs a failure.
  void discard() const noexcept;

  descriptor_ref ref_;
};

/// The part of an operation that deals with readiness. Each attempt is `begin_call`, a system call, and `end_call`.
class descriptor_waiter : public lowlevel::waiter {
 public:
  descriptor_waiter() noexcept = default;
  descriptor_waiter(descriptor_waiter&&) noexcept = default;
  descriptor_waiter& operator=(descriptor_waiter&&) = delete;
  ~descriptor_waiter() { forfeit(); }

  void forfeit() noexcept {
    if (has_exclusive_use_) [[unlikely]]
      abandon();
  }

  bool enlist() noexcept;
  void delist() noexcept;
  void report_abandoned() const noexcept;
  std::error_code error() const noexcept { return status_.code(); }
  io_status status() const noexcept { return status_; }
  bool is_queued() const noexcept { return access_ == access::queued; }

 protected:
  enum class access : std::uint8_t {
    shared,     // any number of operations at once
    queued,     // the same, but each takes one datagram or connection, so an event wakes only one of them
    exclusive,  // one at a time, from its first attempt to its end
    borrowed,   // the descriptor is not plait's, so nothing that is remembered of it can be trusted
  };
  /// What a call has shown of the descriptor's readiness.
  enum class call_outcome : std::uint8_t { open, exhausted, short_read };

  void set_target(descriptor_ref target, direction way, access mode) noexcept {
    target_ = target;
    way_ = way;
    access_ = mode;
  }

  /// Holds the descriptor if a call is worth making, or `regardless`. After false, the operation has failed or must
  /// wait.
  bool begin_call(bool regardless = false) noexcept;
  /// Drops the hold. `over` says that the operation has ended.
  void end_call(call_outcome seen, bool over) noexcept;

  /// A whole attempt. `call(fd)` returns a negated `errno` if it fails.
  template <class Call>
  bool attempt_call(Call call) noexcept;

  /// Takes a borrowed or forgotten descriptor out of the epoll sets, unless another wait needs it there: its owner may
  /// close it next.
  void unwatch_borrowed() const noexcept;

  /// Puts the descriptor in the running task's epoll set. False if it is closed, or if that fails `status_`.
  bool watch() noexcept;

  /// For `restart`, in an operation that holds nothing between uses.
  void forget_outcome() noexcept {
    status_ = {};
    found_exhausted_ = false;
  }

  /// Throws the failure, if there was one.
  void check(const char* operation) const {
    if (status_.failed()) [[unlikely]]
      fail(operation);
  }

  descriptor_ref target_;
  io_status status_;
  direction way_ = direction::in;
  bool half_done_ = false;  // ending now would leave the stream in the middle of a message
  bool announced_ = false;  // at `begin_call`, an event had come that no call had answered
  bool large_ = false;      // the last transfer this way was too long to gain by a batch; `end_call` stores it

 private:
  void abandon() noexcept;
  void end_exclusive_use() noexcept;
  [[noreturn]] void fail(const char* operation) const;

  std::uint32_t events_seen_ = 0;
  access access_ = access::shared;
  bool has_exclusive_use_ = false;
  bool found_exhausted_ = false;
};

/// The base of every operation on a descriptor.
template <class Derived, class Waiter = descriptor_waiter>
class descriptor_operation : public lowlevel::retrying_operation<Derived, Waiter> {
 public:
  static constexpr wait_reason reason = wait_reason::network;
  static constexpr int cost = lowlevel::cost::stream_call;
};

}  // namespace plait::io_detail
