// The operations that send and receive one datagram.
#pragma once

#include <plait/io/detail/argument.hpp>
#include <plait/io/io_object.hpp>

namespace plait {

/// What `receive_from` returns.
template <class Address>
struct datagram {
  std::size_t size = 0;  ///< bytes in the buffer; 0 is an empty datagram
  Address from;
  bool truncated = false;  ///< it was longer than the buffer, and the rest is gone
};

namespace io_detail {

class datagram_waiter : public descriptor_waiter {
 public:
  bool attempt() noexcept;

 protected:
  void sender(address& into) const noexcept;
  void sender(std::string& into) const;

  storage_ptr owned_;
  mutable_buffer buffer_;
  std::size_t length_ = 0;  // of the whole datagram
  bool must_fit_ = false;

 private:
  std::uint32_t name_size_ = 0;
  alignas(8) std::array<std::byte, 112> name_{};  // a sockaddr of any family here
};

/// `Address` is `void` if only the size is wanted.
template <class Address>
class [[nodiscard]] receive_datagram_operation
    : public descriptor_operation<receive_datagram_operation<Address>, datagram_waiter> {
 public:
  receive_datagram_operation(descriptor_ref socket, read_argument buffer) {
    this->set_target(socket, direction::in, datagram_waiter::access::queued);
    this->buffer_ = buffer.take(this->owned_);
    this->must_fit_ = std::is_void_v<Address>;
    if (this->buffer_.empty()) this->status_ = io_errc::empty_buffer;
  }

  auto take() const {
    this->check("receive on");
    if constexpr (std::is_void_v<Address>) {
      return this->length_;
    } else {
      const bool truncated = this->length_ > this->buffer_.size();
      datagram<Address> got{truncated ? this->buffer_.size() : this->length_, {}, truncated};
      this->sender(got.from);
      return got;
    }
  }
};

class [[nodiscard]] send_datagram_operation : public descriptor_operation<send_datagram_operation> {
 public:
  send_datagram_operation(descriptor_ref socket, write_argument bytes, std::optional<address> to)
      : bytes_(bytes.take(owned_)), to_(to) {
    set_target(socket, direction::out, access::queued);
  }

  bool attempt() noexcept;
  void take() const {
    if (status_.failed()) [[unlikely]]
      fail_to_send();
  }

 private:
  [[noreturn]] void fail_to_send() const;

  storage_ptr owned_;
  const_buffer bytes_;
  std::optional<address> to_;
};

/// What `udp_socket` and `unix_datagram` share. A datagram is sent or received whole, or not at all, so any number of
/// tasks may do either at once, and cancellation loses none.
template <class Address>
class datagram_socket : public with_socket_options<io_object> {
 public:
  /// Waits for the next datagram, and returns who sent it.
  receive_datagram_operation<Address> receive_from(read_argument buffer PLAIT_LIFETIMEBOUND) { return {ref(), buffer}; }
  /// The same, returning only its size. One that does not fit is dropped, with `std::errc::message_size`.
  receive_datagram_operation<void> receive(read_argument buffer PLAIT_LIFETIMEBOUND) { return {ref(), buffer}; }
  /// Sends to the peer of `connect`.
  send_datagram_operation send(write_argument bytes PLAIT_LIFETIMEBOUND) { return {ref(), bytes, std::nullopt}; }

 protected:
  datagram_socket() noexcept = default;
  explicit datagram_socket(descriptor_handle owned) noexcept : with_socket_options(std::move(owned)) {}
};

}  // namespace io_detail
}  // namespace plait
