#pragma once

#include <plait/http/response.hpp>
#include <plait/tls/context.hpp>

namespace plait::http {
namespace internal {
class connection_pool;
}

enum class protocol : std::uint8_t {
  automatic,  ///< HTTP/2 if a TLS server offers it, and else HTTP/1.1
  http1,
  http2,  ///< also without TLS, by prior knowledge
};

/// A `time_limit{}` is for ever.
struct client_options {
  /// Its `protocols` follow from `protocol`.
  tls_client_options tls{};
  http::protocol protocol = http::protocol::automatic;
  /// If set, every connection goes to this Unix socket, whatever the URL's host.
  std::string unix_socket{};

  /// For a whole request: its redirects, its retries and the response's body.
  time_limit timeout{};
  /// For resolving, connecting and the handshakes.
  time_limit connect_timeout = std::chrono::seconds(10);
  /// For any one wait in which the server sends or takes nothing, also the one for its answer.
  time_limit stall_timeout = std::chrono::seconds(60);
  /// A connection that has not been used for this long is not used again.
  time_limit idle_timeout = std::chrono::seconds(30);

  /// The requests at once to one origin, and so its connections; more wait their turn. Zero is no limit.
  quantity max_connections = 0;
  /// The HTTP/1.1 connections to one origin that are kept for later requests.
  quantity max_idle_connections = 1024;
  /// With zero, a redirect is returned as it is.
  quantity max_redirects = 10;
  quantity max_header_size = 64 << 10;
  /// What `response::body()` accepts, after decompression.
  quantity max_body_size = 64 << 20;
  /// Asks for gzip and decompresses it, unless a request has an `Accept-Encoding` or a `Range` of its own.
  bool gzip = true;
};

struct client_request {
  std::string method = "GET";
  std::string url{};
  http::headers headers{};
  message_body body{};
  /// In place of the client's `timeout`.
  std::optional<time_limit> timeout{};
};

/// Makes requests, and keeps their connections for later ones. Copies share them, and a response may outlive its
/// client. Threads: any number of tasks, of any runtimes.
class client {
 public:
  /// Throws `std::system_error`, which names the option or file at fault.
  client() : client(client_options()) {}
  explicit client(client_options settings);
  client(const client&) = default;
  client& operator=(const client&) = default;
  ~client() = default;

  /// Sends the request, follows redirects, and returns once the response's header has come, whatever its status.
  /// Throws `std::system_error`, which names the method and the URL. Cancelled: the exchange is broken off.
  task<response> send(client_request asked) const;

  task<response> get(std::string_view url, http::headers fields = {}) const;
  task<response> post(std::string_view url, message_body body, http::headers fields = {}) const;
  task<response> put(std::string_view url, message_body body, http::headers fields = {}) const;
  task<response> del(std::string_view url, http::headers fields = {}) const;

 private:
  std::shared_ptr<internal::connection_pool> pool_;
};

}  // namespace plait::http
