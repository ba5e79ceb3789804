// Every kind of stream, connected, for tests that must hold on all of them.
#pragma once

#include <plait/tls.hpp>

#include "support/runner.hpp"

namespace plait::test {

using namespace std::chrono_literals;

/// A file that tests/support/make_certificates made.
std::string certificate_path(std::string_view file);
tls_identity identity_of(std::string_view name);

/// A server for "localhost", and a client that trusts it.
const tls_server& usual_server();
const tls_client& usual_client();

/// With small buffers, so that they are soon full.
task<std::pair<tcp_stream, tcp_stream>> tcp_pair();

/// The client's end, and the server's.
template <byte_stream Stream>
task<std::pair<tls_stream, tls_stream>> tls_pair(std::pair<Stream, Stream> ends) {
  auto [client, server] = co_await when_all(usual_client().connect(std::move(ends.first), "localhost"),
                                            usual_server().accept(std::move(ends.second)));
  co_return std::pair(std::move(client), std::move(server));
}

/// A test of two connected streams: a generic lambda `(auto& near, auto& far) -> task<>`.
struct pair_test {
  template <class Body>
  pair_test(Body body) : on_descriptors(body), on_layers(body) {}  // NOLINT(*-explicit-*)

  std::function<task<>(descriptor_stream&, descriptor_stream&)> on_descriptors;
  std::function<task<>(layered_stream&, layered_stream&)> on_layers;
};

/// Runs it on TCP, Unix, memory, and TLS over TCP and over memory, with each poller and size of runtime.
void on_each_duplex(const pair_test& body);
/// The same and a pipe, for a test in which only `near` writes.
void on_each_stream(const pair_test& body);

/// Bytes in which a slip or a repeat shows.
std::string pattern(std::size_t size);

/// More than any kind holds unread.
constexpr std::size_t flood_size = 1 << 20;

template <byte_stream Stream>
task<std::string> read_to_end(Stream& stream) {
  std::string all;
  std::string piece(20'000, '\0');
  while (const std::size_t count = co_await stream.read(piece)) all.append(piece, 0, count);
  co_return all;
}

template <byte_stream Stream>
task<> write_and_end(Stream& stream, std::string_view bytes) {
  co_await stream.write_all(bytes);
  stream.shutdown_write();
}

/// The error that `what` fails with; empty if none.
template <class Work>
task<std::error_code> failure_of(Work what) {
  const auto outcome = co_await as_result(std::move(what));
  co_return outcome.error();
}

/// Checks that `op` has to wait, and awaits it beside `meanwhile`. One that has been attempted must not be moved.
template <class Op>
task<> while_pending(Op op, std::function<task<>()> meanwhile) {
  expect(!op.try_complete());
  co_await when_all([&]() -> task<> { co_await op; }, std::move(meanwhile));
}

}  // namespace plait::test
