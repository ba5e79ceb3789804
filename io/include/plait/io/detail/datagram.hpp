// The operations that send and receive one datagram.
#pragma once

#include <plait/io/buffer.hpp>
#include <plait/io/io_object.hpp>

namespace plait {

/// What `receive_from` gives.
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
  receive_datagram_operation(descriptor_ref socket, mutable_buffer buffer) noexcept {
    this->set_target(socket, direction::in, datagram_waiter::access::shared);
    this->buffer_ = buffer;
    this->must_fit_ = std::is_void_v<Address>;
    if (buffer.empty()) this->status_ = io_errc::empty_buffer;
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
  send_datagram_operation(descriptor_ref socket, const_buffer bytes, std::optional<address> to) noexcept
      : bytes_(bytes), to_(to) {
    set_target(socket, direction::out, access::shared);
  }

  bool attempt() noexcept;
  void take() const {
    if (status_.failed()) [[unlikely]]
      fail_to_send();
  }

 private:
  [[noreturn]] void fail_to_send() const;

  const_buffer bytes_;
  std::optional<address> to_;
};

/// What `udp_socket` and `unix_datagram` share. A datagram is sent or received whole, or not at all, so any number of
/// tasks may do either at once, and cancellation loses none.
template <class Address>
class datagram_socket : public with_socket_options<io_object> {
 public:
  /// Waits for the next datagram, and says who sent it.
  receive_datagram_operation<Address> receive_from(mutable_buffer buffer) noexcept { return {ref(), buffer}; }
  /// The same, giving only its size. One that does not fit is dropped, with `std::errc::message_size`.
  receive_datagram_operation<void> receive(mutable_buffer buffer) noexcept { return {ref(), buffer}; }
  /// Sends to the peer of `connect`.
  send_datagram_operation send(const_buffer bytes) noexcept { return {ref(), bytes, std::nullopt}; }

 protected:
  datagram_socket() noexcept = default;
  explicit datagram_socket(descriptor_handle owned) noexcept : with_socket_options(std::move(owned)) {}
};

}  // namespace io_detail
}  // namespace plait
