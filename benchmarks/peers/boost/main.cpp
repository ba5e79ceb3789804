// Beast's HTTP server and Asio's TLS, with callbacks and a concrete executor, which is their fastest form. They set no
// time limits, which would cost them timers. `http-on-plait` is the same HTTP code on plait's sockets, by the bridge,
// and `http-on-context` is the same server with only its context changed.
// Usage: boost http|http-per-thread|http-on-plait|http-on-context|tls-echo PROCS PORT

#include <plait/asio/beast.hpp>
#include <plait/io.hpp>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/span_body.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <boost/version.hpp>
#include <iostream>
#include <optional>
#include <thread>

#include "support/certificates.hpp"
#include "support/measure.hpp"

namespace benchmarks::with_boost {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using executor = asio::io_context::executor_type;
using tcp_socket = asio::basic_stream_socket<tcp, executor>;

struct http_exchange {
  http_exchange() {
    static constexpr std::string_view greeting = "Hello, world!\n";
    response.set(http::field::content_type, "text/plain");
    response.body() = {greeting.data(), greeting.size()};
    response.prepare_payload();
  }

  boost::beast::flat_buffer buffer;
  std::optional<http::request_parser<http::string_body>> parser;
  http::response<http::span_body<const char>> response;  // made once
  std::optional<http::response_serializer<http::span_body<const char>>> serializer;
};

plait::task<> answer_in_task(plait::asio_stream<plait::tcp_stream> stream) {
  http_exchange state;
  do {
    if (!co_await plait::as_result(http::async_read(stream, state.buffer, state.parser.emplace(), plait::use_task)))
      break;
    co_await http::async_write(stream, state.serializer.emplace(state.response), plait::use_task);
  } while (state.parser->keep_alive());
}

plait::task<> serve_on_plait(long port) {
  plait::asio_context context;
  auto listener = plait::tcp_listener::bind("127.0.0.1:" + std::to_string(port));
  co_await plait::serve(listener,
                        [&](plait::tcp_stream client) { return answer_in_task({context, std::move(client)}); });
}

// A connection has one operation at a time, so it needs no strand. Each hands its ownership to its next handler.

template <class Socket>
struct http_connection : http_exchange {
  explicit http_connection(Socket accepted) : socket(std::move(accepted)) {}

  static void start(std::unique_ptr<http_connection> owner) {
    http_connection& self = *owner;
    http::async_read(self.socket, self.buffer, self.parser.emplace(),
                     [kept = std::move(owner)](error_code error, std::size_t) mutable {
                       if (!error) answer(std::move(kept));
                     });
  }

  static void answer(std::unique_ptr<http_connection> owner) {
    http_connection& self = *owner;
    http::async_write(self.socket, self.serializer.emplace(self.response),
                      [kept = std::move(owner)](error_code error, std::size_t) mutable {
                        if (!error && kept->parser->keep_alive()) start(std::move(kept));
                      });
  }

  Socket socket;
};

asio::ssl::context& tls_settings() {
  static asio::ssl::context settings = [] {
    asio::ssl::context made(asio::ssl::context::tls_server);
    made.use_certificate_chain_file(certificate_file());
    made.use_private_key_file(certificate_file(), asio::ssl::context::pem);
    return made;
  }();
  return settings;
}

struct tls_connection {
  explicit tls_connection(tcp_socket accepted) : stream(std::move(accepted), tls_settings()) {}

  static void start(std::unique_ptr<tls_connection> owner) {
    tls_connection& self = *owner;
    self.stream.async_handshake(asio::ssl::stream_base::server, [kept = std::move(owner)](error_code error) mutable {
      if (!error) read(std::move(kept));
    });
  }

  static void read(std::unique_ptr<tls_connection> owner) {
    tls_connection& self = *owner;
    self.stream.async_read_some(asio::buffer(self.buffer),
                                [kept = std::move(owner)](error_code error, std::size_t count) mutable {
                                  if (!error) write(std::move(kept), count);
                                });
  }

  static void write(std::unique_ptr<tls_connection> owner, std::size_t count) {
    tls_connection& self = *owner;
    asio::async_write(self.stream, asio::buffer(self.buffer, count),
                      [kept = std::move(owner)](error_code error, std::size_t) mutable {
                        if (!error) read(std::move(kept));
                      });
  }

  asio::ssl::stream<tcp_socket> stream;
  std::vector<char> buffer = std::vector<char>(echo_buffer_size);
};

/// Accepts for ever, on the context that `next_context` returns.
template <class Connection, class Socket, class NextContext>
[[noreturn]] void accept_all(long port, NextContext next_context) {
  tcp::acceptor listener(next_context(), {asio::ip::address_v4::loopback(), static_cast<asio::ip::port_type>(port)});
  for (;;) {
    Socket accepted(next_context());
    listener.accept(accepted);
    accepted.set_option(tcp::no_delay(true));
    Connection::start(std::make_unique<Connection>(std::move(accepted)));
  }
}

[[noreturn]] void serve_on_context(const invocation& call) {
  using socket = asio::basic_stream_socket<tcp, plait::asio_executor>;
  plait::runtime rt({.procs = call.procs});
  plait::asio_context context(rt);
  accept_all<http_connection<socket>, socket>(call.size, [&]() -> plait::asio_context& { return context; });
}

/// Runs `procs` threads on `count` contexts, and deals connections to the contexts in turn.
template <class Connection>
[[noreturn]] void serve(const invocation& call, long count) {
  std::vector<std::unique_ptr<asio::io_context>> contexts;
  for (long i = 0; i < count; ++i) {
    contexts.push_back(std::make_unique<asio::io_context>(static_cast<int>(call.procs / count)));
    contexts.back()->get_executor().on_work_started();
  }
  for (long i = 0; i < call.procs; ++i) std::thread([&context = *contexts[i % count]] { context.run(); }).detach();

  long turn = 0;
  accept_all<Connection, tcp_socket>(call.size, [&]() -> asio::io_context& { return *contexts[turn++ % count]; });
}

}  // namespace
}  // namespace benchmarks::with_boost

int main(int argc, char** argv) try {
  using namespace benchmarks::with_boost;
  if (argc == 2 && std::string_view(argv[1]) == "--version") {
    std::cout << "Boost " << BOOST_VERSION / 100'000 << '.' << BOOST_VERSION / 100 % 1000 << '\n';
    return 0;
  }
  const benchmarks::invocation call(argc, argv);
  if (call.workload == "http") serve<http_connection<tcp_socket>>(call, 1);
  if (call.workload == "http-per-thread") serve<http_connection<tcp_socket>>(call, call.procs);
  if (call.workload == "http-on-plait") plait::run({.procs = call.procs}, serve_on_plait(call.size));
  if (call.workload == "http-on-context") serve_on_context(call);
  if (call.workload == "tls-echo") serve<tls_connection>(call, call.procs);
  benchmarks::not_applicable(call.workload);
} catch (const std::exception& error) {
  benchmarks::fail(error.what());
}
