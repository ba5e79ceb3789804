#include <plait/io/tcp.hpp>
#include <plait/runtime/as_result.hpp>
#include <plait/runtime/timeout.hpp>
#include <plait/tls/errors.hpp>

#include <openssl/x509v3.h>

#include "session.hpp"

namespace plait {
namespace io_detail {
namespace {

struct handshake_steps {
  result<std::size_t> attempt() const { return session->shake_hands(); }
  std::unique_ptr<stream_wait> watch() const { return session->watch(direction::in); }
  static void finish() noexcept {}
  [[noreturn]] void fail(std::error_code cause) const { throw_stream_error(cause, direction::in, session->name()); }
  static void value(std::size_t /*count*/) noexcept {}

  tls_session* session;
};

/// The host as a certificate spells it: with no brackets, zone or final dot.
std::string certified_form(std::string_view host) {
  constexpr std::string_view blanks = " \t\r\n";
  host.remove_prefix(std::min(host.find_first_not_of(blanks), host.size()));
  host = host.substr(0, host.find_last_not_of(blanks) + 1);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.find(':') != std::string_view::npos) host = host.substr(0, host.find('%'));
  if (host.ends_with('.')) host.remove_suffix(1);
  return std::string(host);
}

/// False if `host` is no host.
bool expect_host(SSL* ssl, const std::string& host) {
  // OpenSSL takes an empty name for "any", and a leading dot for "any below".
  if (host.empty() || host.starts_with('.') || host.find('\0') != std::string::npos) return false;
  SSL_set_connect_state(ssl);
  // SNI carries only names.
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host.c_str()) == 1) return true;
  SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  return host.find(':') == std::string::npos && SSL_set_tlsext_host_name(ssl, host.c_str()) == 1 &&
         X509_VERIFY_PARAM_set1_host(SSL_get0_param(ssl), host.data(), host.size()) == 1;
}

lowlevel::fallible<tls_stream> connect_securely(std::shared_ptr<const tls_context> context, std::string target) {
  auto connected = co_await tcp_stream::connect(target).unthrown();
  if (connected.index() == 1) co_return std::get<1>(std::move(connected));
  target.resize(target.rfind(':'));
  tls_transport transport = tls_transport::of(std::get<0>(std::move(connected)));
  co_return co_await tls_handshake(std::move(context), std::move(transport), std::move(target)).unthrown();
}

}  // namespace

lowlevel::fallible<tls_stream> tls_handshake(std::shared_ptr<const tls_context> context, tls_transport transport,
                                             std::optional<std::string> host) {
  const auto session = std::make_shared<tls_session>(context, std::move(transport));
  tls_stream stream(session);  // closes on every other path
  if (!host) {
    SSL_set_accept_state(stream.native_handle());
  } else if (!expect_host(stream.native_handle(), certified_form(*host))) {
    forget_openssl_errors();
    co_return std::system_error(tls_errc::bad_configuration, "TLS needs a host to verify, not \"" + *host + '"');
  } else {
    // A session stands in for the certificate, so it is good only for the host that was verified.
    context->resume(stream.native_handle(), certified_form(*host) + ' ' + stream.name());
  }
  const handshake_steps steps{session.get()};
  const result<> shaken = co_await as_result(timeout(context->handshake_timeout(), layer_operation(steps)));
  if (!shaken) {
    report_error(session->descriptor(), shaken.error());
    co_return std::system_error(shaken.error(), "TLS handshake with " + (host ? *host + " at " : "") + stream.name());
  }
  co_return std::move(stream);
}

}  // namespace io_detail

lowlevel::fallible<tls_stream> tls_client::connect(std::string_view host_and_port) const {
  return io_detail::connect_securely(context_, std::string(host_and_port));
}

}  // namespace plait
