// What the connections of one `serve` share, and what both versions of HTTP do with a request.
#pragma once

#include <plait/http/server.hpp>

#include <mutex>

#include "message/access.hpp"
#include "wire/link.hpp"

namespace plait::http::internal {

/// In a drain, how long a request that is on its way has to arrive.
inline constexpr std::chrono::milliseconds drain_grace(250);

struct server {
  server(listener_base& served, const router& given, server_options chosen, spawn_site where);

  bool is_draining() const noexcept { return draining.load(std::memory_order_relaxed); }

  listener_base& listener;
  const router& routes;
  const server_options options;
  const spawn_site site;
  std::optional<tls_server> tls;
  std::atomic<bool> draining{false};  // a copy of `!listener.is_open()`, which takes a lock
  lowlevel::event_flag stopped;

  alignas(64) std::atomic<std::int64_t> connections{0};
  std::mutex mutex;
  std::shared_ptr<void> websocket_context;  // made by the first upgrade, under `mutex`
};

/// One accepted connection.
struct connection {
  server& owner;
  link wire;
  request_context context;
  std::size_t skipped = 0;  // HTTP/1: the bytes of empty lines since the last request
};

/// A connection whose request is answered by switching protocols.
struct upgraded_connection {
  connection& client;
  const request& asked;
  const response& answer;
};

/// What becomes of an HTTP/1 connection.
enum class sequel : std::uint8_t {
  keep,     // it may bring another request
  close,    // nothing more is on its way from the client
  outwait,  // something may be
  fail,     // the client must not take what it has had for a whole answer
};

/// Answers the HTTP/1 requests of which some is buffered. If `is_busy`, it also waits a moment for more.
task<sequel> serve_http1(connection& client, bool is_busy);
/// How long that moment is.
inline constexpr std::chrono::milliseconds busy_wait(100);
/// Appends a refusal that ends the connection.
void append_refusal(buffered_writer& out, int status);

/// Serves a connection to its end.
task<sequel> serve_http2(connection& client);

/// Chooses the route of a request, and returns its name.
std::string_view find_route(const router& routes, request& asked);
/// Runs the middleware and the handler of the route that was chosen.
task<response> run_route(const router& routes, request& asked);
/// Runs them within the server's deadline, and turns a failure into a response. It throws only `cancelled`.
task<response> answer(const server& owner, request& asked);

/// Writes a streamed body, and logs a failure unless `writer_failed()` says that the client caused it. False after one.
task<bool> write_body(const server& owner, const request& asked, message_body& content, body_writer& out,
                      std::function<bool()> writer_failed);
/// Logs the exception being handled, unless it only follows from cancellation.
void report_failure(const request& asked) noexcept;

/// The `Content-Length` of a response, if it has one.
std::optional<std::uint64_t> length_of(const request& asked, response& given) noexcept;

/// The rest of a request's body. It holds the client to the server's limits on stalling.
class request_source : public body_source {
 public:
  explicit request_source(const server_options& options) noexcept
      : options_(options), allowance_(options.stall_timeout.span()) {}
  task<std::string_view> next() final;

 private:
  virtual task<result<std::string_view>> pull(time_point deadline) = 0;

  const server_options& options_;
  duration allowance_;  // how long the next wait may last
};

}  // namespace plait::http::internal
