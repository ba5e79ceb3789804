#pragma once

#include <cstdint>
#include <system_error>

namespace plait {

/// The failures that have no `errno` of their own. Each also compares equal to the `std::errc` named beside it.
enum class io_errc : std::uint8_t {
  closed = 1,         ///< closed on this side, or moved from; `bad_file_descriptor`
  busy,               ///< another task is reading, or writing, the same stream; `device_or_resource_busy`
  partial_transfer,   ///< an earlier `write_all` or `read_exact` stopped half-way; `io_error`
  unexpected_end,     ///< the stream ended before `read_exact` had filled its buffer; `io_error`
  empty_buffer,       ///< a read into no room, whose 0 would look like the end of the stream; `invalid_argument`
  malformed_address,  ///< `invalid_argument`
  host_not_found,     ///< the resolver knows no address for the name; `host_unreachable`
  resolver_failed,    ///< the resolver gave no answer; `host_unreachable`
  too_long,           ///< a `buffered_reader` reached its limit before it had what was asked for; `message_size`
};

const std::error_category& io_category() noexcept;

inline std::error_code make_error_code(io_errc code) noexcept { return {static_cast<int>(code), io_category()}; }

namespace io_detail {

/// An error in one `int`: zero, an `errno`, or an `io_errc` negated.
class io_status {
 public:
  constexpr io_status() noexcept = default;
  constexpr explicit io_status(int number) noexcept : value_(number) {}
  constexpr io_status(io_errc code) noexcept : value_(-static_cast<int>(code)) {}  // NOLINT(*-explicit-*)

  constexpr bool failed() const noexcept { return value_ != 0; }
  friend bool operator==(io_status, io_status) = default;

  std::error_code code() const noexcept {
    if (value_ < 0) return {-value_, io_category()};
    return value_ == 0 ? std::error_code() : std::error_code(value_, std::system_category());
  }

 private:
  int value_ = 0;
};

}  // namespace io_detail
}  // namespace plait

template <>
struct std::is_error_code_enum<plait::io_errc> : std::true_type {};
