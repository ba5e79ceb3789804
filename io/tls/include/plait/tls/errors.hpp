#pragma once

#include <cstdint>
#include <system_error>

namespace plait {

/// `what()` adds OpenSSL's reason. Each also compares equal to the `std::errc` named beside it.
enum class tls_errc : std::uint8_t {
  bad_configuration = 1,  ///< a file, key, protocol or name that cannot be used; `invalid_argument`
  certificate_rejected,   ///< this side does not trust the peer's chain or name; `connection_aborted`
  protocol_error,         ///< the peer refused, or sent what is not valid TLS; `connection_aborted`
  truncated,              ///< the connection ended without TLS's close_notify; `connection_aborted`
};

const std::error_category& tls_category() noexcept;

inline std::error_code make_error_code(tls_errc code) noexcept { return {static_cast<int>(code), tls_category()}; }

}  // namespace plait

template <>
struct std::is_error_code_enum<plait::tls_errc> : std::true_type {};
