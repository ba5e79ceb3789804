// TCP over loopback, with both ends on the one thread.
#include <array>
#include <plait/io.hpp>

#include "primitives/harness.hpp"

namespace benchmarks {
namespace on_plait {
namespace {

plait::task<> reply(plait::tcp_stream& server, long times) {
  std::array<char, 64> message{};
  for (long i = 0; i < times; ++i) {
    co_await server.read_exact(message);
    co_await server.write_all(message);
  }
}

plait::task<> round_trip(long times) {
  auto listener = plait::tcp_listener::bind("127.0.0.1:0");
  auto client = co_await plait::tcp_stream::connect(listener.local_address());
  auto server = co_await listener.accept();
  auto replies = plait::spawn(reply(server, times));
  std::array<char, 64> message{};
  for (long i = 0; i < times; ++i) {
    co_await client.write_all(message);
    co_await client.read_exact(message);
  }
  co_await replies;
}

plait::task<> connect_and_accept(long times) {
  auto listener = plait::tcp_listener::bind("127.0.0.1:0");
  const auto where = listener.local_address();
  for (long i = 0; i < times; ++i) {
    auto client = co_await plait::tcp_stream::connect(where);
    auto server = co_await listener.accept();
    client.abort();  // An orderly close would leave the port in TIME_WAIT, and
                     // the ports would run out.
  }
}

}  // namespace
}  // namespace on_plait

namespace with_asio {
namespace {

acceptor listen_on_loopback(const executor& where) { return {where, {asio::ip::address_v4::loopback(), 0}}; }

task<> round_trip(executor where, long times) {
  acceptor listener = listen_on_loopback(where);
  tcp_socket client(where);
  co_await client.async_connect(listener.local_endpoint(), awaited);
  tcp_socket server = co_await listener.async_accept(awaited);
  co_await each(where, 2, [&](long side) -> task<> {
    tcp_socket& mine = side == 0 ? client : server;
    mine.set_option(asio::ip::tcp::no_delay(true));
    std::array<char, 64> message{};
    for (long i = 0; i < times; ++i) {
      if (side == 0) co_await asio::async_write(mine, asio::buffer(message), awaited);
      co_await asio::async_read(mine, asio::buffer(message), awaited);
      if (side == 1) co_await asio::async_write(mine, asio::buffer(message), awaited);
    }
  });
}

task<> connect_and_accept(executor where, long times) {
  acceptor listener = listen_on_loopback(where);
  const auto endpoint = listener.local_endpoint();
  for (long i = 0; i < times; ++i) {
    tcp_socket client(where);
    co_await client.async_connect(endpoint, awaited);
    const tcp_socket server = co_await listener.async_accept(awaited);
    client.set_option(asio::socket_base::linger(true, 0));
    client.close();
  }
}

}  // namespace
}  // namespace with_asio

namespace {
const comparison tcp_round_trip_pair("tcp_round_trip", on_plait::round_trip, with_asio::round_trip);
const comparison connect_pair("tcp_connect_and_accept", on_plait::connect_and_accept, with_asio::connect_and_accept);
}  // namespace
}  // namespace benchmarks
