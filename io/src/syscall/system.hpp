// Small helpers around system calls.
#pragma once

#include <plait/io/errors.hpp>
#include <plait/runtime/sleep.hpp>

#include <algorithm>
#include <cerrno>
#include <string_view>
#include <thread>

namespace plait::io_detail {

/// `errno`. Never inlined: a compiler may keep its address across `co_await`, where the thread can change.
[[gnu::noinline]] int last_errno() noexcept;

inline io_status last_status() noexcept { return io_status(last_errno()); }

/// Makes a call until no signal interrupts it. Returns its result, or a negated `errno`.
template <class Call>
std::int64_t system_call(Call call) noexcept {
  for (;;) {
    const std::int64_t result = call();
    if (result >= 0) return result;
    if (const int number = last_errno(); number != EINTR) return -number;
  }
}

/// The failure, if any, in a result of `system_call`.
inline io_status status_of(std::int64_t result) noexcept {
  return io_status(result < 0 ? static_cast<int>(-result) : 0);
}

/// The most bytes that one call is asked to move, so that its result fits an `int`.
constexpr std::size_t longest_transfer = std::size_t{1} << 30;

/// An error that reads "operation subject: cause".
std::system_error io_error(io_status status, std::string_view operation, std::string_view subject);

/// Growing pauses, for the few conditions whose end the kernel does not announce.
class back_off {
 public:
  sleep_operation pause() noexcept { return sleep(advance()); }
  /// The same for a thread.
  void block() noexcept { std::this_thread::sleep_for(advance()); }

 private:
  std::chrono::milliseconds advance() noexcept { return std::exchange(next_, std::min(next_ * 2, longest)); }

  static constexpr std::chrono::milliseconds longest{50};
  std::chrono::milliseconds next_{1};
};

}  // namespace plait::io_detail
