#include "context.hpp"

#include <plait/runtime/blocking.hpp>
#include <plait/tls/errors.hpp>

#include <openssl/x509v3.h>

#include <algorithm>

namespace plait {
namespace io_detail {
namespace {

/// OpenSSL's exit handler would free its locks under the tasks of a runtime with static storage. Only the first call
/// into OpenSSL can decline that handler, so this runs before the program's own static initialisers.
[[gnu::constructor(101)]] void keep_openssl_at_exit() { OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr); }

/// Calls `load(file)`, which returns false with the cause in OpenSSL's queue.
template <class Load>
void load_file(const char* what, const std::string& file, Load load) {
  const std::string operation = std::string("load the ") + what + " from " + (file.empty() ? "no file" : file.c_str());
  if (file.empty() || file.find('\0') != std::string::npos)
    throw std::system_error(tls_errc::bad_configuration, operation);
  forget_openssl_errors();
  const blocking_region disk;
  if (load(file.c_str())) return;
  const unsigned long cause = ERR_peek_error();
  const std::string reason = take_openssl_reason();
  if (ERR_SYSTEM_ERROR(cause)) throw std::system_error(ERR_GET_REASON(cause), std::system_category(), operation);
  throw std::system_error(tls_errc::bad_configuration, operation + " (" + reason + ")");
}

void load_identity(SSL_CTX* context, const tls_identity& identity) {
  load_file("certificate", identity.certificate_file,
            [&](const char* file) { return SSL_CTX_use_certificate_chain_file(context, file) == 1; });
  load_file("unencrypted key", identity.key_file.empty() ? identity.certificate_file : identity.key_file,
            [&](const char* file) {
              return SSL_CTX_use_PrivateKey_file(context, file, SSL_FILETYPE_PEM) == 1 &&
                     SSL_CTX_check_private_key(context) == 1;
            });
}

void load_authorities(SSL_CTX* context, const std::string& ca_file) {
  load_file("authorities", ca_file, [&](const char* file) { return SSL_CTX_load_verify_file(context, file) == 1; });
  // Each certificate in the file is a trust anchor, also one that another authority issued.
  X509_STORE_set_flags(SSL_CTX_get_cert_store(context), X509_V_FLAG_PARTIAL_CHAIN);
}

openssl_ptr<SSL_CTX> make_native_context(const SSL_METHOD* role) {
  openssl_ptr<SSL_CTX> context(SSL_CTX_new(role));
  if (!context)
    throw std::system_error(tls_errc::bad_configuration, std::string("start OpenSSL (") + take_openssl_reason() + ")");
  // The system's configuration may ask for more, but not for less.
  if (SSL_CTX_get_min_proto_version(context.get()) < TLS1_2_VERSION)
    SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_clear_options(context.get(), SSL_OP_IGNORE_UNEXPECTED_EOF);
  // With no renegotiation, a write never has to read.
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION);
  SSL_CTX_set_mode(context.get(), SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_read_ahead(context.get(), 1);  // a record's header and body in one call
  // OpenSSL would otherwise ask for a pass phrase on the terminal.
  SSL_CTX_set_default_passwd_cb(context.get(), [](char*, int, int, void*) { return -1; });
  return context;
}

std::vector<unsigned char> encode_protocols(const std::vector<std::string>& protocols) {
  std::vector<unsigned char> encoded;
  for (const std::string& protocol : protocols) {
    if (protocol.empty() || protocol.size() > UINT8_MAX)
      throw std::system_error(tls_errc::bad_configuration, "an ALPN protocol's name has 1 to 255 bytes");
    encoded.push_back(static_cast<unsigned char>(protocol.size()));
    encoded.insert(encoded.end(), protocol.begin(), protocol.end());
  }
  return encoded;
}

/// Where a client's `SSL` holds the name under which its sessions are kept.
int server_name_slot() {
  static const int slot = SSL_get_ex_new_index(
      0, nullptr, nullptr, nullptr,
      [](void*, void* name, CRYPTO_EX_DATA*, int, long, void*) { delete static_cast<std::string*>(name); });
  return slot;
}

}  // namespace

tls_context::tls_context(const tls_client_options& settings)
    : protocols_(encode_protocols(settings.protocols)), handshake_timeout_(settings.handshake_timeout) {
  SSL_CTX* context = hosts_.emplace_back(make_native_context(TLS_client_method())).get();
  SSL_CTX_set_verify(context, settings.insecure_skip_verification ? SSL_VERIFY_NONE : SSL_VERIFY_PEER, nullptr);
  if (!settings.ca_file.empty()) {
    load_authorities(context, settings.ca_file);
  } else if (!settings.insecure_skip_verification) {
    const blocking_region disk;
    SSL_CTX_set_default_verify_paths(context);
  }
  if (!settings.identity.certificate_file.empty() || !settings.identity.key_file.empty())
    load_identity(context, settings.identity);
  if (SSL_CTX_set_alpn_protos(context, protocols_.data(), static_cast<unsigned>(protocols_.size())) != 0)
    throw std::bad_alloc();
  SSL_CTX_set_app_data(context, this);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
  SSL_CTX_sess_set_new_cb(context, &save_session);
}

// Each connection has its own copy of a session, since OpenSSL spoils the one of a connection that ends abruptly.

void tls_context::resume(SSL* ssl, const std::string& server) const {
  auto name = std::make_unique<std::string>(server);
  if (SSL_set_ex_data(ssl, server_name_slot(), name.get()) != 1) throw std::bad_alloc();
  static_cast<void>(name.release());  // NOLINT(bugprone-unused-return-value): `ssl` owns it now
  const std::lock_guard guard(mutex_);
  const auto saved = std::ranges::find(sessions_, server, &saved_session::first);
  if (saved == sessions_.end()) return;
  const saved_session::second_type copy(SSL_SESSION_dup(saved->second.get()), SSL_SESSION_free);
  SSL_set_session(ssl, copy.get());
}

int tls_context::save_session(SSL* ssl, SSL_SESSION* session) noexcept {
  constexpr std::size_t most_servers = 256;
  const auto& self = *static_cast<const tls_context*>(SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl)));
  const auto& server = *static_cast<const std::string*>(SSL_get_ex_data(ssl, server_name_slot()));
  saved_session::second_type copy(SSL_SESSION_dup(session), SSL_SESSION_free);
  const std::lock_guard guard(self.mutex_);
  self.sessions_.remove_if([&](const saved_session& each) { return each.first == server; });
  if (self.sessions_.size() == most_servers) self.sessions_.pop_back();
  try {
    if (copy) self.sessions_.emplace_front(server, std::move(copy));
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the next handshake is a full one
  }
  return 0;
}

tls_context::tls_context(const tls_server_options& settings)
    : protocols_(encode_protocols(settings.protocols)), handshake_timeout_(settings.handshake_timeout) {
  add_host(settings.identity, settings.client_ca_file);
  for (const tls_identity& identity : settings.other_identities) add_host(identity, settings.client_ca_file);
  SSL_CTX_set_tlsext_servername_callback(native(), &choose_host);
  SSL_CTX_set_tlsext_servername_arg(native(), this);
}

void tls_context::add_host(const tls_identity& identity, const std::string& client_ca_file) {
  SSL_CTX* context = hosts_.emplace_back(make_native_context(TLS_server_method())).get();
  load_identity(context, identity);
  // Clients resume by ticket, so the server keeps nothing. tls_session sends the ticket with its first write.
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  constexpr unsigned char session_context[] = "plait";  // without one, resuming with a client certificate fails
  SSL_CTX_set_session_id_context(context, session_context, sizeof session_context);
  if (!protocols_.empty()) SSL_CTX_set_alpn_select_cb(context, &choose_protocol, this);
  if (client_ca_file.empty()) return;
  load_authorities(context, client_ca_file);
  SSL_CTX_set_client_CA_list(context, SSL_load_client_CA_file(client_ca_file.c_str()));
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
}

int tls_context::choose_host(SSL* ssl, int* /*alert*/, void* self) noexcept {
  const auto& hosts = static_cast<const tls_context*>(self)->hosts_;
  const char* name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
  if (name == nullptr || hosts.size() == 1) return SSL_TLSEXT_ERR_OK;
  for (const openssl_ptr<SSL_CTX>& host : hosts) {
    if (X509_check_host(SSL_CTX_get0_certificate(host.get()), name, 0, 0, nullptr) == 1)
      return SSL_set_SSL_CTX(ssl, host.get()) != nullptr ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
  }
  return SSL_TLSEXT_ERR_OK;
}

int tls_context::choose_protocol(SSL* /*ssl*/, const unsigned char** chosen, unsigned char* length,
                                 const unsigned char* offer, unsigned offer_length, void* self) noexcept {
  const std::vector<unsigned char>& ours = static_cast<const tls_context*>(self)->protocols_;
  unsigned char* match = nullptr;
  if (SSL_select_next_proto(&match, length, ours.data(), static_cast<unsigned>(ours.size()), offer, offer_length) !=
      OPENSSL_NPN_NEGOTIATED)
    return SSL_TLSEXT_ERR_ALERT_FATAL;
  *chosen = match;
  return SSL_TLSEXT_ERR_OK;
}

}  // namespace io_detail

tls_client::tls_client(const tls_client_options& settings)
    : context_(std::make_shared<io_detail::tls_context>(settings)) {}
ssl_ctx_st* tls_client::native_handle() const noexcept { return context_->native(); }

tls_server::tls_server(const tls_server_options& settings)
    : context_(std::make_shared<io_detail::tls_context>(settings)) {}
ssl_ctx_st* tls_server::native_handle() const noexcept { return context_->native(); }

}  // namespace plait
