// The awaiter of a call on a file.
#pragma once

#include <plait/io/buffer.hpp>
#include <plait/io/detail/descriptor.hpp>
#include <plait/runtime/blocking.hpp>
#include <plait/runtime/lowlevel/fallible.hpp>

namespace plait {

class file;

namespace detail {

enum class file_action : std::uint8_t { read, write, read_at, write_at, seek, size, truncate, sync, sync_data, close };

class file_call : public lowlevel::syscall_awaiter<file_call> {
 public:
  file_call(const file& target, file_action action, const_buffer bytes, std::uint64_t offset, bool whole) noexcept
      : file_(&target), bytes_(bytes), offset_(offset), action_(action), whole_(whole) {}

  bool await_suspend(std::coroutine_handle<> coroutine);
  void call() noexcept;

  /// The error that names this call and its file.
  std::system_error failure() const;

 protected:
  /// Throws if the task was cancelled instead. False if the call failed.
  bool succeeded() {
    if (waiting_) [[unlikely]] {
      waiting_->await_resume();
    } else {
      require_called();
    }
    return !status_.failed();
  }

  std::uint64_t value_ = 0;
  io_status status_;

 private:
  io_status transfer(int fd) noexcept;
  io_status control(int fd) noexcept;
  task<> transfer_when_ready();

  const file* file_;
  const_buffer bytes_;
  std::uint64_t offset_;
  file_action action_;
  bool whole_;
  std::optional<task<>::awaiter> waiting_;  // for a FIFO or a terminal
};

/// A transfer whose `T` is `void` goes on until every byte has moved.
template <class T>
class [[nodiscard]] file_operation : public file_call {
 public:
  file_operation(const file& target, file_action action, const_buffer bytes = {}, std::uint64_t offset = 0) noexcept
      : file_call(target, action, bytes, offset, std::is_void_v<T>) {}

  T await_resume() {
    if (!succeeded()) [[unlikely]]
      throw failure();
    return static_cast<T>(value_);
  }

  result<T> await_result() {
    if (!succeeded()) return status_.code();
    if constexpr (std::is_void_v<T>) {
      return {};
    } else {
      return static_cast<T>(value_);
    }
  }
};

}  // namespace detail
}  // namespace plait
