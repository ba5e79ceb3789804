#include <plait/tls/stream.hpp>

#include "session.hpp"

namespace plait {
namespace {

template <class Ask>
auto ask_session(io_detail::stream_core& core, Ask ask) {
  return static_cast<io_detail::tls_session&>(core).inspect(ask);
}

}  // namespace

std::string tls_stream::protocol() const {
  return ask_session(core(), [](const SSL* ssl) {
    const unsigned char* name = nullptr;
    unsigned length = 0;
    SSL_get0_alpn_selected(ssl, &name, &length);
    return std::string(name, name + length);
  });
}

std::string tls_stream::server_name() const {
  return ask_session(core(), [](const SSL* ssl) {
    const char* name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
    return std::string(name != nullptr ? name : "");
  });
}

std::string tls_stream::peer_subject() const {
  return ask_session(core(), [](const SSL* ssl) {
    const X509* certificate = SSL_get0_peer_certificate(ssl);
    if (certificate == nullptr) return std::string();
    const io_detail::openssl_ptr<BIO> text(io_detail::allocated(BIO_new(BIO_s_mem())));
    constexpr unsigned long in_utf8 = XN_FLAG_RFC2253 & ~static_cast<unsigned long>(ASN1_STRFLGS_ESC_MSB);
    if (X509_NAME_print_ex(text.get(), X509_get_subject_name(certificate), 0, in_utf8) < 0) throw std::bad_alloc();
    char* first = nullptr;
    const long length = BIO_get_mem_data(text.get(), &first);
    return std::string(first, first + length);
  });
}

std::string tls_stream::version() const {
  return ask_session(core(), [](const SSL* ssl) { return std::string(SSL_get_version(ssl)); });
}

bool tls_stream::is_resumed() const {
  return ask_session(core(), [](const SSL* ssl) { return SSL_session_reused(ssl) == 1; });
}

ssl_st* tls_stream::native_handle() const {
  return ask_session(core(), [](SSL* ssl) { return ssl; });
}

}  // namespace plait
