#pragma once

#include <plait/io/layered_stream.hpp>

struct ssl_st;

namespace plait {

/// One TLS connection, from `tls_client::connect` or `tls_server::accept`. It owns the stream below it.
///
/// A read returns 0 only once the peer has said that it is done; a connection that just stops fails with
/// `tls_errc::truncated`. `shutdown_write` and `close` say so to the peer; `close_with_error` and `abort` do not.
///
/// When the stream below is full, `write` keeps the rest of a record, which is sent in the background, also after
/// the close. `write_all` returns only once nothing is kept.
class tls_stream : public layered_stream {
 public:
  tls_stream() noexcept = default;
  explicit tls_stream(std::shared_ptr<io_detail::stream_core> session) noexcept : layered_stream(std::move(session)) {}

  /// The protocol that ALPN chose; empty if none.
  std::string protocol() const;
  /// The host that the client asked for by SNI; empty if none.
  std::string server_name() const;
  /// The subject of the peer's certificate, such as "CN=alice,O=Example"; empty if it sent none.
  std::string peer_subject() const;
  /// "TLSv1.2" or "TLSv1.3".
  std::string version() const;
  /// Whether the handshake resumed an earlier session.
  bool is_resumed() const;

  /// OpenSSL's `SSL*`, for asking it other things while no operation is pending.
  ssl_st* native_handle() const;
};

}  // namespace plait
