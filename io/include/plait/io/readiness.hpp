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
};

}  // namespace io_detail

/// Waits until a read of `fd` would not block, which includes its end and its errors. The descriptor stays the
/// caller's, in whatever mode it has, and must stay open meanwhile. Cancelled: ends at once. Threads: any number.
inline io_detail::readiness_operation wait_readable(int fd) noexcept { return {fd, io_detail::direction::in}; }

/// The same for a write.
inline io_detail::readiness_operation wait_writable(int fd) noexcept { return {fd, io_detail::direction::out}; }

}  // namespace plait
