#pragma once

#include <plait/io/layered_stream.hpp>
#include <plait/runtime/options.hpp>

namespace plait {

/// One end of a connection inside the process, which needs no descriptor: for testing a protocol, or for joining two
/// parts of a program that expect a stream. The ends may belong to different runtimes.
class memory_stream : public layered_stream {
 public:
  memory_stream() noexcept = default;

  /// Two streams connected to each other. A write waits while `capacity` bytes are unread; 1 makes every transfer as
  /// short as it can be. Throws `std::system_error(invalid_argument)` unless that is positive.
  static std::pair<memory_stream, memory_stream> pair(quantity capacity = 65536);

 private:
  explicit memory_stream(std::shared_ptr<io_detail::stream_core> core) noexcept : layered_stream(std::move(core)) {}
};

}  // namespace plait
