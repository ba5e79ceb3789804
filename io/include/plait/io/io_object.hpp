#pragma once

#include <plait/io/detail/closing.hpp>

namespace plait {

/// What every owner of a descriptor can do. It is move-only, closes when destroyed, may be created outside any runtime,
/// and may be used from any. One that is closed, moved from or default-constructed fails with `io_errc::closed`.
class io_object {
 public:
  io_object(const io_object&) = delete;
  io_object& operator=(const io_object&) = delete;

  bool is_open() const noexcept { return native_handle() >= 0; }
  /// The descriptor, which stays this object's; -1 once closed.
  int native_handle() const noexcept { return handle_.number(); }

  /// Fails pending and later operations. It may be repeated, and never waits: a socket delivers what was written to it
  /// in the background. Threads: any, also while operations are starting.
  void close() noexcept { io_detail::close_descriptor(ref(), io_detail::close_mode::clean); }

  /// As `close`, but the descriptor stays open, in non-blocking mode, and is now the caller's. Throws
  /// `std::system_error` if it is closed, or if an operation is in its system call.
  [[nodiscard]] int release() { return handle_.release(); }

 protected:
  io_object() noexcept = default;
  explicit io_object(io_detail::descriptor_handle owned) noexcept : handle_(std::move(owned)) {}
  io_object(io_object&&) noexcept = default;
  io_object& operator=(io_object&& other) noexcept {
    if (this != &other && ref().is_socket != 0) close();
    handle_ = std::move(other.handle_);
    return *this;
  }
  ~io_object() = default;

  io_detail::descriptor_ref ref() const noexcept { return handle_.ref(); }
  void own(io_detail::descriptor_handle owned) noexcept { handle_ = std::move(owned); }

 private:
  io_detail::descriptor_handle handle_;
};

namespace io_detail {

void set_socket_option(descriptor_ref socket, int level, int name, const void* value, std::size_t size);
int socket_option(descriptor_ref socket, int level, int name);
void set_buffer_size(descriptor_ref socket, direction way, quantity bytes);

/// Adds the options that all sockets have. Each throws `std::system_error` if the kernel refuses.
template <class Base>
class with_socket_options : public Base {
 public:
  /// `setsockopt`, for any option whose value is an `int`.
  void set_option(int level, int name, int value) { set_socket_option(this->ref(), level, name, &value, sizeof value); }
  /// `getsockopt`, likewise.
  int option(int level, int name) const { return socket_option(this->ref(), level, name); }

  void set_receive_buffer_size(quantity bytes) { set_buffer_size(this->ref(), direction::in, bytes); }
  void set_send_buffer_size(quantity bytes) { set_buffer_size(this->ref(), direction::out, bytes); }

 protected:
  with_socket_options() noexcept = default;
  explicit with_socket_options(descriptor_handle owned) noexcept : Base(std::move(owned)) {}
};

}  // namespace io_detail
}  // namespace plait
