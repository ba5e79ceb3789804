// The operations that move bytes through a stream.
#pragma once

#include <plait/io/detail/argument.hpp>
#include <plait/io/detail/descriptor.hpp>
#include <plait/runtime/lowlevel/poller.hpp>

namespace plait::io_detail {

/// One receive or send, as the poller sees it.
struct socket_call : lowlevel::deferred_call {
  std::byte* data = nullptr;
  std::size_t size = 0;
  int fd = -1;
  int result = 0;  // a count, or a negated errno
  bool sends = false;
};

/// What all transfers share: counting, and knowing when they are over.
class counting_waiter : public descriptor_waiter {
 public:
  std::uint64_t transferred() const noexcept { return done_; }

 protected:
  /// Ends a call that was asked for the `wanted` bytes that were left. True if the operation is over.
  bool count(std::int64_t result, std::uint64_t wanted, bool drained = false) noexcept;

  bool whole_ = false;  // it goes on until every byte has moved
  std::uint64_t done_ = 0;
};

class transfer_waiter : public counting_waiter {
 public:
  bool attempt() noexcept;
  bool defer() noexcept;
  /// One attempt, as `try_read` and `try_write` report it.
  result<std::size_t> try_once() noexcept;

 protected:
  void prepare(descriptor_ref target, direction way, const_buffer bytes, bool whole) noexcept {
    set_target(target, way, access::exclusive);
    call_.data = const_cast<std::byte*>(bytes.data());  // NOLINT(*-const-cast): only a read writes to it
    call_.size = bytes.size();
    call_.sends = way == direction::out;
    whole_ = whole;
    if (bytes.empty() && !whole && !call_.sends) status_ = io_errc::empty_buffer;
  }

 private:
  void call_socket() noexcept;
  bool collect() noexcept;

  socket_call call_;
  bool drained_ = false;  // the call is known to have left nothing to read
  bool called_ = false;   // `defer` has held the descriptor and seen to the call, whose result `attempt` collects
};

class gather_waiter : public counting_waiter {
 public:
  bool attempt() noexcept;

 protected:
  void prepare(descriptor_ref target, direction way, std::span<const const_buffer> parts, bool whole) noexcept;

 private:
  void skip(std::size_t bytes) noexcept;

  std::span<const const_buffer> parts_;
  std::size_t offset_ = 0;  // into the first part
  std::uint64_t left_ = 0;
};

/// `T` is `std::size_t` for a transfer of some bytes, and `void` for one of all.
template <class T, class Waiter = transfer_waiter>
class [[nodiscard]] transfer_operation : public descriptor_operation<transfer_operation<T, Waiter>, Waiter> {
 public:
  template <class Argument>
  transfer_operation(descriptor_ref target, direction way, Argument bytes) {
    this->prepare(target, way, bytes.take(owned_), std::is_void_v<T>);
  }

  T take() const {
    this->check(this->way_ == direction::in ? "read from" : "write to");
    return static_cast<T>(this->done_);
  }

 private:
  storage_ptr owned_;
};

class [[nodiscard]] peek_operation : public descriptor_operation<peek_operation> {
 public:
  peek_operation(descriptor_ref target, read_argument room) : room_(room.take(owned_)) {
    set_target(target, direction::in, access::exclusive);
    if (room_.empty()) status_ = io_errc::empty_buffer;
  }

  static bool consumed() noexcept { return false; }
  bool attempt() noexcept;
  std::size_t take() const {
    check("read from");
    return count_;
  }

 private:
  storage_ptr owned_;
  mutable_buffer room_;
  std::size_t count_ = 0;
};

class [[nodiscard]] send_file_operation : public descriptor_operation<send_file_operation, counting_waiter> {
 public:
  send_file_operation(descriptor_ref target, descriptor_ref source, std::uint64_t offset, std::uint64_t most,
                      storage_ptr owned = nullptr) noexcept
      : owned_(std::move(owned)), source_(source), offset_(offset), most_(most) {
    set_target(target, direction::out, access::exclusive);
    whole_ = true;
  }

  bool attempt() noexcept;
  std::uint64_t take() const {
    check("send a file to");
    return done_;
  }

 private:
  /// Sends up to `wanted` bytes of `source_fd` to the held target. Returns what `system_call` does.
  std::int64_t send_some(int source_fd, std::size_t wanted) noexcept;

  bool copies_ = false;  // `sendfile` has refused these descriptors
  storage_ptr owned_;
  descriptor_ref source_;
  std::uint64_t offset_;
  std::uint64_t most_;
};

}  // namespace plait::io_detail
