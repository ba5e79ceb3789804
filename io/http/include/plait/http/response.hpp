#pragma once

#include <plait/http/events.hpp>
#include <plait/http/headers.hpp>
#include <plait/io/path.hpp>
#include <plait/runtime/quantity.hpp>

#include <vector>

namespace plait::http {

class websocket;

struct websocket_options {
  /// A longer message ends the connection, with the close code 1009.
  quantity max_message_size = 1 << 20;
  /// A browser lets any site open a WebSocket, with the user's cookies. So only the server's own pages may, and those
  /// of these origins, such as "https://example.org", or "*" for all.
  std::vector<std::string> other_origins{};
};

/// What a handler returns, and what a `client` receives; a proxy can return the one as the other. It is move-only.
class response {
 public:
  /// With no body. Throws `std::system_error(invalid_argument)` unless `status` is from 200 to 999.
  explicit response(int status = 200);
  response(int status, std::string_view content_type, message_body content);

  static response text(std::string body, int status = 200);
  static response html(std::string body, int status = 200);
  /// `body` is JSON already.
  static response json(std::string body, int status = 200);
  static response redirect(std::string_view location, int status = 303);

  /// The file at `path` under the directory `root`, or a directory's index.html, with its type. The server answers
  /// conditional requests and ranges from it. Gives 404 for a path that leads out of `root`, even by a symbolic link,
  /// for a hidden name, and for anything but a regular file.
  static response file(const file_path& root, std::string_view path);

  /// A body that `produce(body_writer&)` writes once the handler has returned. It may borrow the request, but nothing
  /// else of the handler's. If it fails, the client sees that the body is incomplete.
  template <std::invocable<body_writer&> Producer>
  static response stream(Producer produce, std::string_view content_type = "application/octet-stream") {
    return {200, content_type, message_body::stream(std::move(produce))};
  }

  /// The same for server-sent events, by `produce(event_writer&)`. A drain cancels it, and ends the stream.
  template <std::invocable<event_writer&> Producer>
  static response events(Producer produce) {
    return events_from(internal::shared(std::move(produce)));
  }

  /// Upgrades the connection, and runs `converse(websocket&)`. Other requests get 426.
  template <std::invocable<http::websocket&> Conversation>
  static response websocket(Conversation converse, websocket_options settings = {}) {
    return upgrade_to(internal::shared(std::move(converse)), std::move(settings));
  }

  int status() const noexcept { return status_; }
  /// Throws as the constructor does.
  void set_status(int status);

  optional_view header(std::string_view name) const noexcept PLAIT_LIFETIMEBOUND { return headers_.get(name); }
  const http::headers& headers() const noexcept PLAIT_LIFETIMEBOUND { return headers_; }
  http::headers& headers() noexcept PLAIT_LIFETIMEBOUND { return headers_; }
  /// `headers().set`, within an expression.
  response with_header(std::string_view name, std::string_view value) && {
    headers_.set(name, value);
    return std::move(*this);
  }

  /// The whole body, up to the client's `max_body_size`, or up to `limit`. As `message_body::read_all`.
  task<std::string> body() PLAIT_LIFETIMEBOUND { return body(body_limit_); }
  task<std::string> body(std::uint64_t limit) PLAIT_LIFETIMEBOUND { return content_.read_all(limit); }
  /// The body as a stream, which has no limit. As `message_body::read`.
  task<std::size_t> read(mutable_buffer room) PLAIT_LIFETIMEBOUND { return content_.read(room); }
  message_body& content() noexcept PLAIT_LIFETIMEBOUND { return content_; }

 private:
  friend internal::access;

  static response events_from(std::function<task<>(event_writer&)> produce);
  static response upgrade_to(std::function<task<>(http::websocket&)> converse, websocket_options settings);

  int status_ = 200;
  http::headers headers_;
  message_body content_;
  std::uint64_t body_limit_ = UINT64_MAX;
};

}  // namespace plait::http
