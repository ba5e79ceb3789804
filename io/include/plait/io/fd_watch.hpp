#pragma once

#include <plait/io/readiness.hpp>

namespace plait {

/// Waits for another library's descriptor, as `wait_readable` and `wait_writable` do, but registers it with the poller
/// only once. It never reads, writes or closes the descriptor. Threads: any number of tasks may wait.
///
/// Forget it before the library closes the descriptor, or soon after if the library gives no warning. Where the library
/// may have replaced the descriptor, even under the same number, assign a new watch.
class fd_watch {
 public:
  fd_watch() noexcept = default;
  /// Takes the place of any earlier watch of that number. Throws `std::system_error` if `fd` is not open, or belongs to
  /// one of plait's objects.
  explicit fd_watch(int fd);
  fd_watch(fd_watch&& other) noexcept : target_(std::exchange(other.target_, {})) {}
  fd_watch& operator=(fd_watch other) noexcept {
    std::swap(target_, other.target_);
    return *this;
  }
  ~fd_watch() { forget(); }

  /// Waits until a read would not block, which includes the end and errors. Cancelled: ends at once.
  io_detail::readiness_operation readable() const noexcept { return {target_, io_detail::direction::in}; }
  /// The same for a write.
  io_detail::readiness_operation writable() const noexcept { return {target_, io_detail::direction::out}; }

  /// Takes the descriptor out of the poller, and fails pending and later waits with `io_errc::closed`. It may be
  /// repeated. Threads: any.
  void forget() noexcept;

  /// -1 once forgotten.
  int native_handle() const noexcept { return io_detail::number_of(target_); }

 private:
  io_detail::descriptor_ref target_;
};

}  // namespace plait
