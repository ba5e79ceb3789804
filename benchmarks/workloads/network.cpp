// Connections that come and go, one that is full, many that are idle, and datagrams.
#include "support/network.hpp"

#include <plait/io.hpp>

#include "workloads/workload.hpp"

namespace benchmarks {
namespace {

plait::task<> answer_once(plait::tcp_stream client) {
  std::array<char, 1> byte{};
  co_await client.read_exact(byte);
  co_await client.write_all(byte);
}

plait::task<double> accept_many(long n) {
  auto listener = plait::tcp_listener::bind("127.0.0.1:0");
  const plait::address where = listener.local_address();
  auto serving = plait::spawn(plait::serve(listener, answer_once));
  const auto start = steady_clock::now();
  co_await each(network_clients, [&](long) -> plait::task<> {
    for (long i = 0; i < n / network_clients; ++i) {
      auto server = co_await plait::tcp_stream::connect(where);
      std::array<char, 1> byte{'x'};
      co_await server.write_all(byte);
      check(co_await server.read(byte) == 1 && byte[0] == 'x');
      check(co_await server.read(byte) == 0);
    }
  });
  const double figure = nanoseconds_per_item(start, n);
  listener.close();
  co_await serving;
  co_return figure;
}

plait::task<double> bulk(long chunks) {
  auto listener = plait::tcp_listener::bind("127.0.0.1:0");
  auto sender = co_await plait::tcp_stream::connect(listener.local_address());
  auto receiver = co_await listener.accept();
  const auto start = steady_clock::now();
  co_await each(2, [&](long side) -> plait::task<> {
    std::vector<char> chunk(bulk_chunk_size);
    if (side == 0) {
      for (long i = 0; i < chunks; ++i) co_await sender.write_all(chunk);
    } else {
      for (std::size_t left = chunks * chunk.size(); left != 0;) left -= co_await receiver.read(chunk);
    }
  });
  co_return nanoseconds_per_item(start, chunks);
}

plait::task<double> udp(long n) {
  auto server = plait::udp_socket::bind("127.0.0.1:0");
  const plait::address where = server.local_address();
  const long rounds = n / network_clients;
  const auto start = steady_clock::now();
  co_await each(network_clients + 1, [&](long side) -> plait::task<> {
    std::array<char, udp_message_size> message{};
    if (side == 0) {
      for (long i = 0; i < rounds * network_clients; ++i) {
        const plait::datagram got = co_await server.receive_from(message);
        co_await server.send_to({message.data(), got.size}, got.from);
      }
      co_return;
    }
    auto client = plait::udp_socket::bind("127.0.0.1:0");
    client.connect(where);
    for (long i = 0; i < rounds; ++i) {
      co_await client.send(message);
      check(co_await client.receive(message) == message.size());
    }
  });
  co_return nanoseconds_per_item(start, n);
}

plait::task<double> idle(long n) {
  auto listener = plait::tcp_listener::bind("127.0.0.1:0");
  std::atomic<long> heard = 0;
  const double before = peak_resident_bytes();
  start_idle_clients(listener.local_address().port(), n);
  auto serving = plait::spawn(plait::serve(listener, [&](plait::tcp_stream client) -> plait::task<> {
    std::array<char, 1> byte{};
    co_await client.read_exact(byte);
    ++heard;
    co_await client.readable();
  }));
  while (heard < n) co_await plait::sleep(1ms);
  const double figure = (peak_resident_bytes() - before) / static_cast<double>(n);
  serving.cancel();
  static_cast<void>(co_await plait::as_result(serving));
  co_return figure;
}

const workload accept_workload("accept", 8'000, "ns/connection", accept_many);
const workload bulk_workload("bulk", 20'000, "ns/chunk", bulk);
const workload udp_workload("udp", 80'000, "ns/round", udp);
const workload idle_workload("idle", 10'000, "bytes/connection", idle);

}  // namespace
}  // namespace benchmarks
