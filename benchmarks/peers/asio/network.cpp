#include "peers/asio/network.hpp"

#include "support/network.hpp"

namespace benchmarks::with_asio {
namespace {

using udp_socket = asio::basic_datagram_socket<asio::ip::udp, executor>;

acceptor listen_locally(const executor& where) {
  acceptor listener(where, {asio::ip::address_v4::loopback(), 0});
  listener.set_option(asio::ip::tcp::no_delay(true));
  return listener;
}

task<tcp_socket> connect_to(const acceptor::endpoint_type& peer) {
  tcp_socket stream(co_await asio::this_coro::executor, asio::ip::tcp::v4());
  stream.set_option(asio::ip::tcp::no_delay(true));
  co_await stream.async_connect(peer, awaited);
  co_return stream;
}

template <class Handler>
task<> serve_some(acceptor& listener, long count, Handler handler) {
  for (long i = 0; i < count; ++i)
    asio::co_spawn(listener.get_executor(), handler(co_await listener.async_accept(awaited)), asio::detached);
}

task<> answer_once(tcp_socket client) {
  char byte = 0;
  co_await client.async_read_some(asio::buffer(&byte, 1), awaited);
  co_await client.async_write_some(asio::buffer(&byte, 1), awaited);
}

task<> visit(acceptor::endpoint_type peer, long times) {
  for (long i = 0; i < times; ++i) {
    tcp_socket server = co_await connect_to(peer);
    char byte = 'x';
    co_await server.async_write_some(asio::buffer(&byte, 1), awaited);
    check(co_await server.async_read_some(asio::buffer(&byte, 1), awaited) == 1 && byte == 'x');
    std::error_code ended;  // an exception for each connection would cost more than all the rest
    co_await server.async_read_some(asio::buffer(&byte, 1), asio::redirect_error(awaited, ended));
    check(ended == asio::error::eof);
  }
}

task<> fall_silent(tcp_socket client, std::atomic<long>& heard) {
  char byte = 0;
  co_await client.async_read_some(asio::buffer(&byte, 1), awaited);
  ++heard;
  co_await client.async_wait(tcp_socket::wait_read, awaited);
}

}  // namespace

task<double> accept_many(long n) {
  const executor where = co_await asio::this_coro::executor;
  acceptor listener = listen_locally(where);
  const auto peer = listener.local_endpoint();
  const long times = n / network_clients;
  const auto start = steady_clock::now();
  co_await each(where, network_clients + 1, [&](long side) {
    return side == 0 ? serve_some(listener, times * network_clients, answer_once) : visit(peer, times);
  });
  co_return nanoseconds_per_item(start, n);
}

task<double> bulk(long chunks) {
  const executor where = co_await asio::this_coro::executor;
  acceptor listener = listen_locally(where);
  tcp_socket sender = co_await connect_to(listener.local_endpoint());
  tcp_socket receiver = co_await listener.async_accept(awaited);
  const auto start = steady_clock::now();
  co_await each(where, 2, [&](long side) -> task<> {
    std::vector<char> chunk(bulk_chunk_size);
    if (side == 0) {
      for (long i = 0; i < chunks; ++i) co_await asio::async_write(sender, asio::buffer(chunk), awaited);
    } else {
      for (std::size_t left = chunks * chunk.size(); left != 0;)
        left -= co_await receiver.async_read_some(asio::buffer(chunk), awaited);
    }
  });
  co_return nanoseconds_per_item(start, chunks);
}

task<double> udp(long n) {
  const executor where = co_await asio::this_coro::executor;
  const asio::ip::udp::endpoint anywhere(asio::ip::address_v4::loopback(), 0);
  udp_socket server(where, anywhere);
  const auto peer = server.local_endpoint();
  const long rounds = n / network_clients;
  const auto start = steady_clock::now();
  co_await each(where, network_clients + 1, [&](long side) -> task<> {
    std::array<char, udp_message_size> message{};
    if (side == 0) {
      asio::ip::udp::endpoint from;
      for (long i = 0; i < rounds * network_clients; ++i) {
        const std::size_t size = co_await server.async_receive_from(asio::buffer(message), from, awaited);
        co_await server.async_send_to(asio::buffer(message, size), from, awaited);
      }
      co_return;
    }
    udp_socket client(where, anywhere);
    client.connect(peer);
    for (long i = 0; i < rounds; ++i) {
      co_await client.async_send(asio::buffer(message), awaited);
      check(co_await client.async_receive(asio::buffer(message), awaited) == message.size());
    }
  });
  co_return nanoseconds_per_item(start, n);
}

task<double> idle(long n) {
  const executor where = co_await asio::this_coro::executor;
  acceptor listener = listen_locally(where);
  static std::atomic<long> heard = 0;
  const double before = peak_resident_bytes();
  start_idle_clients(listener.local_endpoint().port(), n);
  co_await serve_some(listener, n, [](tcp_socket client) { return fall_silent(std::move(client), heard); });
  while (heard < n) co_await timer(where, 1ms).async_wait(awaited);
  co_return (peak_resident_bytes() - before) / static_cast<double>(n);
}

}  // namespace benchmarks::with_asio
