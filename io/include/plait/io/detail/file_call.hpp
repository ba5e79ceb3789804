// A call on a file, as a single operation. One on a disk is always ready, and takes as long as it takes.
#pragma once

#include <plait/io/detail/argument.hpp>
#include <plait/io/detail/descriptor.hpp>
#include <plait/runtime/blocking.hpp>
#include <plait/runtime/lowlevel/fallible.hpp>

#include <memory>

namespace plait {

class file;

namespace io_detail {

enum class file_action : std::uint8_t { read, write, read_at, write_at, seek, size, truncate, sync, sync_data, close };

class file_call : public lowlevel::driver<file_call, true> {
 public:
  static constexpr wait_reason reason = wait_reason::network;
  static constexpr int cost = lowlevel::cost::blocking_call;

  template <class Buffer>
  file_call(const file& target, file_action action, argument<Buffer> bytes, std::uint64_t offset, bool whole)
      : file_(&target), bytes_(bytes.take(owned_)), offset_(offset), action_(action), whole_(whole) {}

  bool await_ready() { return is_polled() && driver::await_ready(); }
  bool await_suspend(lowlevel::task_coroutine coroutine) noexcept;

  bool try_complete() noexcept;
  bool begin_wait(lowlevel::ticket wait) noexcept;
  bool end_wait() noexcept;
  void forfeit() noexcept { polled_.reset(); }
  std::error_code error() const noexcept { return status_.code(); }

 protected:
  /// Throws the failure, if there was one, with the names of this call and its file.
  void check() const {
    if (status_.failed()) [[unlikely]]
      fail();
  }

  std::uint64_t value_ = 0;

 private:
  struct polled_transfer;
  struct polled_deleter {
    void operator()(polled_transfer* unused) const noexcept;
  };

  /// Whether it is a read or write of a FIFO or a terminal.
  bool is_polled() const noexcept;
  bool try_polled();
  void call() noexcept;
  io_status transfer(int fd) noexcept;
  io_status control(int fd) noexcept;
  [[noreturn]] void fail() const;

  const file* file_;
  storage_ptr owned_;
  const_buffer bytes_;
  std::uint64_t offset_;
  std::unique_ptr<polled_transfer, polled_deleter> polled_;
  io_status status_;
  file_action action_;
  bool whole_;
  bool over_ = false;
};

/// A transfer whose `T` is `void` goes on until every byte has moved.
template <class T>
class [[nodiscard]] file_operation : public file_call {
 public:
  template <class Buffer = const_buffer>
  file_operation(const file& target, file_action action, argument<Buffer> bytes = {}, std::uint64_t offset = 0)
      : file_call(target, action, bytes, offset, std::is_void_v<T>) {}

  T take() const {
    check();
    return static_cast<T>(value_);
  }

  T await_resume() { return lowlevel::take_result(*this); }
};

}  // namespace io_detail
}  // namespace plait
