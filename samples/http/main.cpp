// An HTTP/1.1 server with keep-alive and pipelining, over TCP or TLS. GET / greets, POST /echo returns its body,
// and GET /metrics gives the runtime's figures to Prometheus.
#include <plait/tls.hpp>

#include "http/response.hpp"
#include "support/service.hpp"

namespace http {
namespace {

struct server {
  samples::service& service;
  std::optional<plait::tls_server> tls;
  samples::seconds request_timeout;
  samples::seconds idle_timeout;
};

/// Reads a request that did not arrive whole. One time limit covers it all, however slowly it trickles in.
plait::task<> read_rest(request& asked, request_parser& parser, plait::buffered_reader& in, plait::buffered_writer& out,
                        samples::seconds limit) {
  const auto deadline = plait::steady_clock::now() + limit;
  while (asked.needs_more()) {
    if (std::exchange(asked.awaits_continue, false)) out.append("HTTP/1.1 100 Continue\r\n\r\n");
    co_await plait::timeout_at(deadline, out.flush());
    const auto got = co_await plait::as_result(plait::timeout_at(deadline, in.fill()));
    if (got.value_or(0) != 0) {
      in.consume(parser.feed(in.buffered()));
    } else {
      asked.refusal = got.error() == std::errc::timed_out ? "408 Request Timeout" : "400 Bad Request";
    }
  }
}

template <plait::byte_stream Stream>
plait::task<> converse(Stream client, const server& site) {
  plait::buffered_reader in(client);
  plait::buffered_writer out(client);
  request_parser parser;
  for (bool more = true; more;) {
    request& asked = parser.start();
    // Some clients follow a body with an empty line.
    in.consume(std::min(in.buffered().find_first_not_of("\r\n"), in.buffered().size()));
    // The answers to pipelined requests leave together.
    if (out.size() > (in.buffered().empty() ? 0 : plait::buffered_writer::default_capacity))
      co_await plait::timeout(site.request_timeout, out.flush());
    if (in.buffered().empty()) {
      const bool arrived = co_await site.service.await_request(in, site.idle_timeout);
      if (!arrived) co_return;
      continue;
    }

    in.consume(parser.feed(in.buffered()));
    if (asked.needs_more()) co_await read_rest(asked, parser, in, out, site.request_timeout);
    if (asked.keep_alive && site.service.draining()) asked.keep_alive = co_await samples::has_more(in);
    respond(asked, out);
    more = asked.keep_alive;
  }
  co_await plait::timeout(site.request_timeout, out.flush());
  client.shutdown_write();
  co_await samples::outwait(in);
}

plait::task<> converse_securely(plait::tcp_stream client, const server& site) {
  co_await converse(co_await site.tls->accept(std::move(client)), site);
}

}  // namespace
}  // namespace http

int main(int argc, char** argv) {
  samples::endpoint where{.port = 8080};
  plait::tls_identity identity;
  double request_timeout = 10;
  double idle_timeout = 60;
  samples::command_line flags("Serves GET /, POST /echo and GET /metrics over HTTP/1.1.");
  flags.endpoint(where);
  flags.option("--cert", &identity.certificate_file, "PEM file of the certificate chain; turns on TLS");
  flags.option("--key", &identity.key_file, "PEM file of its private key");
  flags.option("--request-timeout", &request_timeout, "Seconds to send a request, or take a reply").within(0, 86400);
  flags.option("--idle-timeout", &idle_timeout, "Seconds that a connection may be silent").within(0, 86400);
  return flags.run(argc, argv, [&] {
    std::optional<plait::tls_server> tls;
    if (!identity.certificate_file.empty() || !identity.key_file.empty())
      tls.emplace(plait::tls_server_options{.identity = identity,
                                            .protocols = {"http/1.1", "http/1.0"},
                                            .handshake_timeout = samples::seconds(request_timeout)});
    samples::service service(where);
    const http::server site{service, tls, samples::seconds(request_timeout), samples::seconds(idle_timeout)};
    return plait::run(service.run([&](plait::tcp_stream client) {
      return site.tls ? http::converse_securely(std::move(client), site) : http::converse(std::move(client), site);
    }));
  });
}
