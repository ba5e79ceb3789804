#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>

namespace plait::http {

/// The failures of an exchange that have no `errno`. Each also compares equal to the `std::errc` named beside it.
enum class errc : std::uint8_t {
  malformed_url = 1,   ///< `invalid_argument`
  malformed_message,   ///< the peer broke the protocol, or its head is over the limit; `protocol_error`
  too_large,           ///< a body is over its limit; `message_size`
  too_many_redirects,  ///< `too_many_links`
  connection_lost,     ///< the connection ended before the message did; `connection_aborted`
  stream_reset,        ///< the peer ended this one HTTP/2 exchange; `connection_aborted`
  stream_refused,      ///< the same, before it had acted on the request; `connection_refused`
  bad_encoding,        ///< a body is not the gzip that it claims to be; `bad_message`
};

const std::error_category& error_category() noexcept;

inline std::error_code make_error_code(errc code) noexcept { return {static_cast<int>(code), error_category()}; }

/// The usual words for a status, such as "Not Found"; empty if it has none.
std::string_view reason_phrase(int status) noexcept;

/// Ends a handler with this status, and is not logged. The value of its `code()` is the status.
class status_error : public std::system_error {
 public:
  /// The client is sent `text`, or else the reason phrase. Throws `std::system_error(invalid_argument)` unless `status`
  /// is from 400 to 599.
  explicit status_error(int status, const std::string& text = {});

  int status() const noexcept { return code().value(); }
  std::string_view text() const noexcept { return text_.what(); }

 private:
  std::runtime_error text_;  // a string that is copied without throwing
};

}  // namespace plait::http

template <>
struct std::is_error_code_enum<plait::http::errc> : std::true_type {};
