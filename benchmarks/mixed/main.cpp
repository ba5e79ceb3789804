// The `mixed` server of docs/benchmarks.md as anybody would write it: one handler, and the default options.
// Usage: plait-mixed mixed[-race|-timeout|-when-all|-tls|-asio] PROCS PORT
#include <plait/io.hpp>
#include <plait/sync.hpp>
#include <plait/tls.hpp>
#include <string>

#include "mixed/asio.hpp"
#include "support/certificates.hpp"
#include "support/mixed.hpp"

namespace benchmarks {
namespace {

plait::task<> handle(mixed_request request) {
  compute(request.steps);
  if (request.is_marked != 0) {
    co_await plait::blocking([&] { request.block(); });
  } else {
    request.block();
  }
}

plait::task<> handle_in_race(mixed_request request) { co_await plait::race(handle(request), plait::sleep(30s)); }

plait::task<> handle_in_timeout(mixed_request request) { co_await plait::timeout(30s, handle(request)); }

/// Each branch does half of the computing, and the second does the blocking.
plait::task<> handle_in_when_all(mixed_request request) {
  request.steps /= 2;
  co_await plait::when_all(handle({.steps = request.steps}), handle(request));
}

template <auto Handle, class Stream = plait::tcp_stream>
plait::task<> answer_requests(Stream client) {
  for (mixed_request request;;) {
    // The client sends each request in one piece.
    const std::size_t count = co_await client.read(request.bytes());
    if (count != sizeof request) co_return;
    co_await Handle(request);
    co_await client.write_all(request.bytes());
  }
}

template <class Handler>
plait::task<> serve(long port, Handler handler) {
  auto listener = plait::tcp_listener::bind("127.0.0.1:" + std::to_string(port));
  co_await plait::serve(listener, std::move(handler));
}

plait::task<> serve_tls(long port) {
  const plait::tls_server tls({.identity = {certificate_file()}});
  co_await serve(port, [&](plait::tcp_stream tcp) -> plait::task<> {
    plait::tls_stream client = co_await tls.accept(std::move(tcp));
    co_await answer_requests<handle>(std::move(client));
  });
}

plait::task<> server_called(std::string_view name, long port) {
  if (name == "mixed") return serve(port, answer_requests<handle>);
  if (name == "mixed-race") return serve(port, answer_requests<handle_in_race>);
  if (name == "mixed-timeout") return serve(port, answer_requests<handle_in_timeout>);
  if (name == "mixed-when-all") return serve(port, answer_requests<handle_in_when_all>);
  if (name == "mixed-tls") return serve_tls(port);
  if (name == "mixed-asio") return serve_with_asio_handlers(port);
  not_applicable(name);
}

}  // namespace
}  // namespace benchmarks

int main(int argc, char** argv) try {
  const benchmarks::invocation call(argc, argv);
  plait::run({.procs = call.procs}, benchmarks::server_called(call.workload, call.port()));
} catch (const std::exception& error) {
  benchmarks::fail(error.what());
}
