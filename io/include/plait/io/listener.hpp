#pragma once

#include <plait/io/io_object.hpp>

#include <memory>

namespace plait {
namespace io_detail {

class rescue_queue;
class server;

class accept_waiter : public descriptor_waiter {
 public:
  bool attempt() noexcept;

 protected:
  descriptor_handle accepted_;
};

template <class Stream>
class [[nodiscard]] accept_operation : public descriptor_operation<accept_operation<Stream>, accept_waiter> {
 public:
  explicit accept_operation(descriptor_ref listener) noexcept {
    this->set_target(listener, direction::in, accept_waiter::access::queued);
  }

  void restart() noexcept { this->forget_outcome(); }
  Stream take() {
    this->check("accept on");
    return Stream(std::move(this->accepted_));
  }
};

class [[nodiscard]] closed_operation : public lowlevel::retrying_operation<closed_operation> {
 public:
  static constexpr wait_reason reason = wait_reason::event;
  explicit closed_operation(descriptor_ref target) noexcept : target_(target) {}

  static bool consumed() noexcept { return false; }
  bool attempt() const noexcept;
  bool enlist() noexcept;
  void delist() noexcept;
  static void take() noexcept {}
  static void restart() noexcept {}

 private:
  descriptor_ref target_;
};

}  // namespace io_detail

/// What `tcp_listener` and `unix_listener` share.
class listener_base : public io_detail::with_socket_options<io_object> {
 public:
  /// Stops listening, and fails pending accepts. If `serve` is running, the connections that the kernel had already
  /// completed are served rather than reset. Threads: any.
  void close() noexcept;

  /// Waits until the listener is closed: how a handler learns that `serve` is draining. Threads: any number.
  io_detail::closed_operation closed() const noexcept { return io_detail::closed_operation(ref()); }

 protected:
  listener_base() noexcept = default;
  explicit listener_base(io_detail::descriptor_handle owned);

 private:
  friend class io_detail::server;
  std::shared_ptr<io_detail::rescue_queue> rescue_queue_;
};

}  // namespace plait
