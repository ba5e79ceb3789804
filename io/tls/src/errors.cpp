#include <plait/tls/errors.hpp>

#include <array>

#include "openssl.hpp"

namespace plait {
namespace {

class tls_error_category final : public std::error_category {
 public:
  const char* name() const noexcept override { return "plait.tls"; }

  std::string message(int code) const override {
    switch (static_cast<tls_errc>(code)) {
      case tls_errc::bad_configuration:
        return "Unusable TLS setting";
      case tls_errc::certificate_rejected:
        return "The peer's certificate was rejected";
      case tls_errc::protocol_error:
        return "TLS protocol error";
      case tls_errc::truncated:
        return "The connection ended without closing TLS, so bytes may be missing";
    }
    return "Unknown error";
  }

  std::error_condition default_error_condition(int code) const noexcept override {
    const bool local = static_cast<tls_errc>(code) == tls_errc::bad_configuration;
    return local ? std::errc::invalid_argument : std::errc::connection_aborted;
  }
};

}  // namespace

const std::error_category& tls_category() noexcept {
  // Never destroyed: a runtime with static storage runs its tasks while the program exits.
  alignas(tls_error_category) static std::array<std::byte, sizeof(tls_error_category)> place;
  static const auto* const category = ::new (place.data()) tls_error_category;
  return *category;
}

const char* io_detail::take_openssl_reason() noexcept {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "no reason given";
}

}  // namespace plait
