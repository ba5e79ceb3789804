// A connection's life outside its requests: the handshake, the choice of protocol, the idle waits and the close.
#include <plait/io/serve.hpp>
#include <plait/runtime/as_result.hpp>
#include <plait/runtime/race.hpp>
#include <plait/runtime/timeout.hpp>

#include "message/limits.hpp"
#include "server/server.hpp"

namespace plait::http {
namespace internal {
namespace {

server_options checked(server_options options) {
  require_within("max_connections", options.max_connections, 1);
  require_within("max_header_size", options.max_header_size, least_header_limit, most_header_limit);
  require_within("max_body_size", options.max_body_size, 0);
  require_within("max_streams", options.max_streams, 1, INT32_MAX);
  require_within("max_resets", options.max_resets, 0);
  require_within("min_body_rate", options.min_body_rate, 0);
  require_positive("header_timeout", options.header_timeout);
  require_positive("idle_timeout", options.idle_timeout);
  require_positive("stall_timeout", options.stall_timeout);
  require_positive("request_timeout", options.request_timeout);
  if (options.tls && options.tls->protocols.empty()) {
    if (options.http2) options.tls->protocols.emplace_back("h2");
    options.tls->protocols.insert(options.tls->protocols.end(), {"http/1.1", "http/1.0"});
  }
  return options;
}

/// Counts one connection while it lives.
class admission {
 public:
  explicit admission(server& owner) noexcept
      : owner_(owner),
        is_granted_(owner.connections.fetch_add(1, std::memory_order_relaxed) < owner.options.max_connections) {
    if (!is_granted_) leave();
  }
  admission(const admission&) = delete;
  admission& operator=(const admission&) = delete;
  ~admission() {
    if (is_granted_) leave();
  }

  bool is_granted() const noexcept { return is_granted_; }

 private:
  void leave() noexcept { owner_.connections.fetch_sub(1, std::memory_order_relaxed); }

  server& owner_;
  bool is_granted_;
};

/// The last chance of a request, once a drain has begun.
task<bool> arrives_soon(link& wire) {
  for (;;) {
    const result<std::size_t> got = co_await wire.receive(steady_clock::now() + drain_grace);
    if (got.error() != std::errc::timed_out || !wire.has_input(true)) co_return got.value_or(0) != 0;
    if (!wire.in.buffered().empty()) co_return true;
  }
}

/// Whether a connection of which some is buffered starts as HTTP/2 does.
task<bool> starts_http2(connection& client) {
  constexpr std::string_view preface = "PRI * HTTP/2.0";
  buffered_reader& in = client.wire.in;
  std::optional<time_point> deadline;
  while (in.buffered().size() < preface.size() && preface.starts_with(in.buffered())) {
    if (!deadline) deadline = lowlevel::deadline_after(client.owner.options.header_timeout.span());
    const result<std::size_t> got = co_await client.wire.receive(*deadline);
    if (got.value_or(0) == 0) break;
  }
  co_return in.buffered().starts_with(preface);
}

task<> finish(link& wire, sequel end) {
  if (end == sequel::outwait) co_await wire.outwait();
  wire.stream.close_as(end == sequel::fail ? io_detail::close_mode::failure : io_detail::close_mode::clean);
}

/// All that an idle connection holds is this frame, and those of its callers.
task<> converse(server& owner, io_detail::stream_ref stream, int socket, address peer, bool chose_http2) {
  const server_options& options = owner.options;
  connection client{owner,
                    {stream, socket, static_cast<std::size_t>(options.max_header_size), options.stall_timeout.span()},
                    {peer, static_cast<std::uint64_t>(options.max_body_size), owner.tls.has_value()}};
  client.wire.stopped = &owner.stopped;

  sequel end = sequel::keep;
  if (chose_http2) end = co_await serve_http2(client);
  for (bool is_new = true; end == sequel::keep; is_new = false) {
    const time_point idle_since = steady_clock::now();
    const duration patience = (is_new ? options.header_timeout : options.idle_timeout).span();
    const auto first =
        co_await select_biased(as_result(client.wire.in.fill()), owner.listener.closed(), sleep(patience));
    if (first.index() == 0) client.wire.report(std::get<0>(first).error());
    if (first.index() == 1) co_await arrives_soon(client.wire);
    if (client.wire.in.buffered().empty()) break;

    bool is_http2 = false;
    if (is_new && options.http2) is_http2 = co_await starts_http2(client);
    if (is_http2) {
      end = co_await serve_http2(client);
    } else {
      end = co_await serve_http1(client, !is_new && steady_clock::now() - idle_since < busy_wait);
    }
  }
  co_await finish(client.wire, end);
}

task<> turn_away(descriptor_stream& stream, duration stall_limit) {
  link wire(io_detail::stream_ref(stream), stream.native_handle(), 0, stall_limit);
  append_refusal(wire.out, 503);
  if (co_await wire.send()) co_await wire.outwait();
}

/// Nothing is spent on a client before its first byte, and a silent one does not hold up a drain.
template <class Stream>
task<result<tls_stream>> shake_hands(server& owner, Stream stream) {
  const auto first = co_await select_biased(as_result(stream.readable()), owner.listener.closed(),
                                            sleep(owner.options.header_timeout.span()));
  if (first.index() == 2) co_return std::make_error_code(std::errc::timed_out);
  if (first.index() == 1) {
    const result<> spoke = co_await as_result(timeout(drain_grace, stream.readable()));
    if (!spoke) co_return spoke.error();
  }
  co_return co_await as_result(owner.tls->accept(std::move(stream)));
}

address peer_of(const tcp_stream& stream) { return stream.peer_address(); }
address peer_of(const unix_stream& /*stream*/) { return {}; }

template <class Stream>
task<> attend_securely(server& owner, Stream stream) {
  const admission place(owner);
  if (!place.is_granted()) co_return;
  const int socket = stream.native_handle();
  const address peer = peer_of(stream);
  result<tls_stream> secured = co_await shake_hands(owner, std::move(stream));
  if (secured) {
    co_await converse(owner, io_detail::stream_ref(*secured), socket, peer, secured->protocol() == "h2");
  } else {
    lowlevel::log(lowlevel::log_level::debug,
                  "TLS handshake with " + peer.to_string() + ": " + secured.error().message());
  }
}

template <class Stream>
task<> attend(server& owner, Stream stream) {
  const admission place(owner);
  descriptor_stream& plain = stream;
  if (!place.is_granted()) co_return co_await turn_away(plain, owner.options.stall_timeout.span());
  co_await converse(owner, io_detail::stream_ref(plain), stream.native_handle(), peer_of(stream), false);
}

/// Returns when the time for draining is over.
task<> supervise(server& owner) {
  struct stopper {
    ~stopper() { stopped.set(); }
    lowlevel::event_flag& stopped;
  } const at_the_end{owner.stopped};
  co_await owner.listener.closed();
  owner.draining.store(true, std::memory_order_relaxed);
  co_await sleep(owner.options.drain_timeout.span());
}

template <class Listener>
task<> run_server(Listener& listener, router routes, server_options options, spawn_site site) {
  using stream_type = typename Listener::stream_type;
  const auto owner = std::make_unique<server>(listener, routes, std::move(options), site);
  const auto start = [&](stream_type stream) {
    return owner->tls ? attend_securely(*owner, std::move(stream)) : attend(*owner, std::move(stream));
  };
  task<> accepting = plait::serve(listener, start, serve_options(), site);
  static_cast<void>(co_await race(std::move(accepting), supervise(*owner), site));
}

}  // namespace

server::server(listener_base& served, const router& given, server_options chosen, spawn_site where)
    : listener(served), routes(given), options(checked(std::move(chosen))), site(where) {
  if (options.tls) tls.emplace(*options.tls);
}

}  // namespace internal

task<> serve(tcp_listener& listener, router routes, server_options settings, spawn_site site) {
  return internal::run_server(listener, routes, std::move(settings), site);
}

task<> serve(unix_listener& listener, router routes, server_options settings, spawn_site site) {
  return internal::run_server(listener, routes, std::move(settings), site);
}

}  // namespace plait::http
