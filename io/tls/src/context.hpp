#pragma once

#include <plait/tls/context.hpp>

#include <list>
#include <mutex>

#include "openssl.hpp"

namespace plait::io_detail {

/// What the connections of one client or server share. OpenSSL's callbacks point to it, so each connection keeps it.
class tls_context {
 public:
  explicit tls_context(const tls_client_options& settings);
  explicit tls_context(const tls_server_options& settings);
  tls_context(const tls_context&) = delete;
  tls_context& operator=(const tls_context&) = delete;
  ~tls_context() = default;

  SSL_CTX* native() const noexcept { return hosts_.front().get(); }
  steady_clock::duration handshake_timeout() const noexcept { return handshake_timeout_.span(); }

  /// For a client: offers the session that `server` last gave, and has the next that it gives kept.
  void resume(SSL* ssl, const std::string& server) const;

 private:
  using saved_session = std::pair<std::string, std::unique_ptr<SSL_SESSION, void (*)(SSL_SESSION*)>>;

  static int save_session(SSL* ssl, SSL_SESSION* session) noexcept;
  void add_host(const tls_identity& identity, const std::string& client_ca_file);
  static int choose_host(SSL* ssl, int* alert, void* self) noexcept;
  static int choose_protocol(SSL* ssl, const unsigned char** chosen, unsigned char* length, const unsigned char* offer,
                             unsigned offer_length, void* self) noexcept;

  std::vector<openssl_ptr<SSL_CTX>> hosts_;  // one for each of a server's identities; a client has one
  std::vector<unsigned char> protocols_;     // as ALPN sends them
  time_limit handshake_timeout_;
  mutable std::mutex mutex_;
  mutable std::list<saved_session> sessions_;  // a client's, by server, the latest first
};

}  // namespace plait::io_detail
