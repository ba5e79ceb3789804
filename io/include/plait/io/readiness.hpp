#pragma once

#include <plait/io/detail/descriptor.hpp>

namespace plait {
namespace io_detail {

class [[nodiscard]] readiness_operation : public descriptor_operation<readiness_operation> {
 public:
  readiness_operation(descriptor_ref target, direction way) noexcept { set_target(target, way, access::shared); }
  readiness_operation(int fd, direction way) noexcept;

  static bool consumed() noexcept { return false; }
  bool attempt() noexcept;
  bool end_wait() noexcept;
  void restart() noexcept {
    if (target_.record != nullptr) forget_outcome();
  }
  void take() const { check("wait for"); }

 private:
  /// True if only the start or the end of an `fd_watch` has failed this wait, which can then go on.
  bool outlasts_watch() noexcept;
};

class [[nodiscard]] peer_closed_operation : public descriptor_operation<peer_closed_operation> {
 public:
  explicit peer_closed_operation(descriptor_ref target) noexcept { set_target(target, direction::in, access::shared); }

  static bool consumed() noexcept { return false; }
  bool attempt() noexcept;
  bool enlist() noexcept;
  void delist() noexcept;
  bool end_wait() noexcept;
  /// A peer that stays has not made a time-out run out.
  static void report_abandoned() noexcept {}
  void restart() noexcept {
    forget_outcome();
    peer_ended_ = false;
  }
  void take() const { check("wait for the end of"); }

 private:
  /// Needs the descriptor's lock.
  bool is_over() noexcept;

  bool peer_ended_ = false;
};

}  // namespace io_detail

/// Waits until a read of `fd` would not block, which includes its end and its errors. The descriptor stays the
/// caller's, in whatever mode it has, and must stay open meanwhile. Cancelled: ends at once. Threads: any number.
inline io_detail::readiness_operation wait_readable(int fd) noexcept { return {fd, io_detail::direction::in}; }

/// The same for a write.
inline io_detail::readiness_operation wait_writable(int fd) noexcept { return {fd, io_detail::direction::out}; }

}  // namespace plait
