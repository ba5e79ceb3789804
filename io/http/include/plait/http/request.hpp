#pragma once

#include <plait/http/body.hpp>
#include <plait/http/form.hpp>
#include <plait/io/address.hpp>

namespace plait::http {
namespace internal {
struct route;
}

/// What a handler is asked. It lasts until its response has been sent, and so do the views that it gives out.
class request {
 public:
  /// For calling a handler or a router without a server.
  request(std::string method, std::string target, http::headers fields = {}, message_body content = {});
  request(const request&) = delete;
  request& operator=(const request&) = delete;
  ~request() = default;

  std::string_view method() const noexcept PLAIT_LIFETIMEBOUND { return method_; }
  /// The path and the query, and the path alone, with their percent-escapes as they came.
  std::string_view target() const noexcept PLAIT_LIFETIMEBOUND { return target_; }
  std::string_view path() const noexcept PLAIT_LIFETIMEBOUND { return {target_.data(), path_size_}; }
  /// "HTTP/1.0", "HTTP/1.1" or "HTTP/2".
  std::string_view version() const noexcept { return version_; }

  /// The route that matched, such as "GET /items/{id}", or "no route".
  std::string_view route() const noexcept;
  /// What matched `{name}` in its pattern, decoded. Throws `std::logic_error` if the pattern has no such name.
  std::string_view param(std::string_view name) const PLAIT_LIFETIMEBOUND;

  /// The first value of that name in the query, decoded; and the whole query.
  optional_view query(std::string_view name) const noexcept PLAIT_LIFETIMEBOUND { return query_.get(name); }
  const http::form& query() const noexcept PLAIT_LIFETIMEBOUND { return query_; }

  optional_view header(std::string_view name) const noexcept PLAIT_LIFETIMEBOUND { return headers_.get(name); }
  const http::headers& headers() const noexcept PLAIT_LIFETIMEBOUND { return headers_; }
  http::headers& headers() noexcept PLAIT_LIFETIMEBOUND { return headers_; }

  /// The client's address; 0.0.0.0:0 on a Unix socket.
  const address& peer() const noexcept PLAIT_LIFETIMEBOUND { return peer_; }
  /// Whether it came over TLS.
  bool is_secure() const noexcept { return is_secure_; }

  // Each way of reading the body throws a `status_error` if the client sends too much (413), stalls (408), or breaks
  // off or breaks the protocol (400).

  /// The whole body, up to the server's `max_body_size`, or up to `limit`. As `message_body::read_all`.
  task<std::string> body() PLAIT_LIFETIMEBOUND { return body(body_limit_); }
  task<std::string> body(std::uint64_t limit) PLAIT_LIFETIMEBOUND { return content_.collect(limit, true); }
  /// The whole body as a form. Throws `status_error(415)` if it has another type.
  task<http::form> form() PLAIT_LIFETIMEBOUND;
  /// The body as a stream, which has no limit. As `message_body::read`.
  task<std::size_t> read(mutable_buffer room) PLAIT_LIFETIMEBOUND { return content_.read(room); }
  /// To pass the body on, or to put back one that was read. It must not outlive the request.
  message_body& content() noexcept PLAIT_LIFETIMEBOUND { return content_; }

 private:
  friend internal::access;

  std::string method_;
  std::string target_;
  std::size_t path_size_;
  std::string_view version_ = "HTTP/1.1";
  http::headers headers_;
  http::form query_;
  const internal::route* route_ = nullptr;
  std::vector<std::string> params_;  // in the order of the route's names
  message_body content_;
  std::uint64_t body_limit_ = UINT64_MAX;
  address peer_;
  bool is_secure_ = false;
};

}  // namespace plait::http
