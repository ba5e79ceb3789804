#pragma once

#include <plait/io/detail/descriptor.hpp>

namespace plait {
namespace detail {

class [[nodiscard]] readiness_operation : public descriptor_operation<readiness_operation> {
 public:
  readiness_operation(descriptor_ref target, direction way) noexcept { aim(target, way, access::shared); }
  readiness_operation(int fd, direction way) noexcept;

  bool attempt() noexcept;
  bool end_wait() noexcept;
  void take() const { check("wait for"); }
};

}  // namespace detail

/// Waits until a read of `fd` would not block, which includes its end and its errors. The descriptor stays the
/// caller's, in whatever mode it has, and must stay open meanwhile. Cancelled: ends at once. Threads: any number.
inline detail::readiness_operation wait_readable(int fd) noexcept { return {fd, detail::direction::in}; }

/// The same for a write.
inline detail::readiness_operation wait_writable(int fd) noexcept { return {fd, detail::direction::out}; }

}  // namespace plait
