#pragma once

#include <plait/io/time_limit.hpp>
#include <plait/runtime/lowlevel/fallible.hpp>
#include <plait/tls/stream.hpp>

#include <vector>

struct ssl_ctx_st;

namespace plait {

/// A certificate and its key, as PEM files. The first holds the chain too, leaf first. The key has no pass phrase, and
/// is looked for in the first file if no second is named.
struct tls_identity {
  std::string certificate_file{};
  std::string key_file{};
};

struct tls_client_options {
  /// The authorities to trust, as a PEM file; the system's if empty.
  std::string ca_file{};
  /// What to show a server that asks for a certificate.
  tls_identity identity{};
  /// What to offer by ALPN, such as "h2" and "http/1.1".
  std::vector<std::string> protocols{};
  time_limit handshake_timeout = std::chrono::seconds(10);
  /// Accepts any certificate, and so anybody who sits in between.
  bool insecure_skip_verification = false;
};

struct tls_server_options {
  tls_identity identity{};
  /// For other hosts. A client gets the first certificate that covers the name it sent by SNI, and else `identity`.
  std::vector<tls_identity> other_identities{};
  /// What to accept by ALPN, best first. A client that offers only others is refused.
  std::vector<std::string> protocols{};
  /// If set, each client must show a certificate from one of the authorities in this PEM file.
  std::string client_ca_file{};
  time_limit handshake_timeout = std::chrono::seconds(10);
};

namespace io_detail {

class tls_context;

/// Owns a stream of any type.
struct tls_transport {
  template <byte_stream Stream>
  static tls_transport of(Stream stream) {
    auto owned = std::make_shared<Stream>(std::move(stream));
    return {stream_ref(*owned), std::move(owned)};
  }

  stream_ref stream;
  std::shared_ptr<void> owner;
};

/// A server has no `host`.
lowlevel::fallible<tls_stream> tls_handshake(std::shared_ptr<const tls_context> context, tls_transport transport,
                                             std::optional<std::string> host);

}  // namespace io_detail

/// The client's side of TLS 1.2 and 1.3. Creating one reads its files, so create it once. Copies share it. Threads:
/// any.
class tls_client {
 public:
  /// Throws `std::system_error`, which names the file or option at fault.
  explicit tls_client(const tls_client_options& settings = {});

  /// Connects to "host:port" over TCP, and checks that the server's certificate is trusted and is for that host.
  /// Cancelled: the attempt is dropped.
  lowlevel::fallible<tls_stream> connect(std::string_view host_and_port) const;

  /// The same over a stream that it takes over. `host` is a name or a numeric address.
  /// Cancelled, or failed: the stream is closed.
  template <byte_stream Stream>
  lowlevel::fallible<tls_stream> connect(Stream transport, std::string_view host) const {
    return io_detail::tls_handshake(context_, io_detail::tls_transport::of(std::move(transport)), std::string(host));
  }

  /// OpenSSL's `SSL_CTX*`, for other settings, before the first connection.
  ssl_ctx_st* native_handle() const noexcept;

 private:
  std::shared_ptr<const io_detail::tls_context> context_;
};

/// The server's side, likewise.
class tls_server {
 public:
  explicit tls_server(const tls_server_options& settings);

  /// Shakes hands over a stream that it takes over. Call it in the connection's own task, so that a slow client delays
  /// nobody else. Cancelled, or failed: the stream is closed.
  template <byte_stream Stream>
  lowlevel::fallible<tls_stream> accept(Stream transport) const {
    return io_detail::tls_handshake(context_, io_detail::tls_transport::of(std::move(transport)), std::nullopt);
  }

  ssl_ctx_st* native_handle() const noexcept;

 private:
  std::shared_ptr<const io_detail::tls_context> context_;
};

}  // namespace plait
