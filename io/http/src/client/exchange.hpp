// One request and its response on a connection of either version, and the connections that make them.
#pragma once

#include <plait/http/client.hpp>
#include <plait/io/tcp.hpp>
#include <plait/io/unix.hpp>
#include <plait/sync/semaphore.hpp>

#include <variant>

#include "client/url.hpp"
#include "wire/link.hpp"

namespace plait::http::internal {

struct origin;

/// A connection that a client has made.
class transport {
 public:
  using any_stream = std::variant<tcp_stream, unix_stream, tls_stream>;

  transport(any_stream connected, int socket, const client_options& options)
      : stream_(std::move(connected)),
        wire(std::visit([](auto& each) { return io_detail::stream_ref(each); }, stream_), socket,
             static_cast<std::size_t>(options.max_header_size), options.stall_timeout.span()) {}

 private:
  any_stream stream_;

 public:
  link wire;
  time_point idle_since;
};

/// The head of a request, and as much of its body as goes with that.
struct outgoing {
  std::string_view method;
  const url& where;
  const headers& fields;
  bool accepts_gzip = false;
  bool has_body = false;
  std::optional<std::uint64_t> length;
  std::optional<std::string_view> whole;  // a short body; else `upload` follows
};

/// As a source, it gives the response's body. Destroying it hands a connection that can go on back to its origin, and
/// breaks off an exchange that is unfinished. One task may upload while another receives.
class exchange : public body_source {
 public:
  /// Queues the request. It never waits.
  virtual void begin(const outgoing& message) = 0;
  /// Sends the rest of it. Throws what the body's producer throws, and returns a failure of the connection's.
  virtual task<result<>> upload(std::optional<std::string_view> text, message_body& content) = 0;
  /// Waits for the final response's head. Cancelled: it can be called again.
  virtual task<result<>> receive_head(time_point until) = 0;
  /// Appends what has come of the body, without waiting. True if that is all of it.
  virtual bool take_received(std::string& into) = 0;
  /// The next part of the body; empty at the end. Cancelled: none was taken.
  virtual task<result<std::string_view>> pull(time_point until) = 0;
  /// Whether this failure of `receive_head` says that the connection had died while it was idle.
  virtual bool was_stale(std::error_code failure) const noexcept = 0;

  task<std::string_view> next() final;
  /// When a wait that starts now must end.
  time_point wait_limit() const noexcept { return std::min(deadline, lowlevel::deadline_after(stall_limit)); }

  std::shared_ptr<origin> home;
  semaphore::permit place;  // of `home`, if it has a limit
  time_point deadline;
  duration stall_limit{};
  int status = 0;  // zero until the head has come
  headers fields;
};

std::unique_ptr<exchange> http1_exchange(std::shared_ptr<origin> home, std::unique_ptr<transport> connection,
                                         bool is_reused);

/// An HTTP/2 connection, which a task of its own keeps running. Threads: any.
class http2_connection {
 public:
  /// Starts one, adds it to `home` once the server's settings have come, and returns its first exchange.
  static task<std::unique_ptr<exchange>> start(std::unique_ptr<transport> connection, std::shared_ptr<origin> home);
  http2_connection() noexcept = default;
  http2_connection(const http2_connection&) = delete;
  http2_connection& operator=(const http2_connection&) = delete;
  virtual ~http2_connection() = default;

  /// Null if it has no room for another, or takes no more.
  virtual std::unique_ptr<exchange> try_exchange(const std::shared_ptr<origin>& home) = 0;
  virtual bool is_retired() = 0;
  /// Closes it once its exchanges have ended.
  virtual void retire() noexcept = 0;
};

}  // namespace plait::http::internal
