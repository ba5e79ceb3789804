#include "streams/kinds.hpp"

#include <random>

namespace plait::test {
namespace {

template <class Make, class Body>
void on_kind(const char* kind, Make make, const Body& body) {
  INFO(kind);
  on_each_poller([&]() -> task<> {
    auto [near, far] = co_await make();
    co_await body(near, far);
    // A TLS stream would otherwise keep trying to send what a test has left unread.
    near.abort();
    far.abort();
  });
}

template <class Pair>
task<Pair> at_once(Pair ends) {
  co_return ends;
}

task<std::pair<tls_stream, tls_stream>> tls_over_tcp() { co_return co_await tls_pair(co_await tcp_pair()); }

}  // namespace

std::string certificate_path(std::string_view file) { return PLAIT_CERTIFICATES "/" + std::string(file); }

tls_identity identity_of(std::string_view name) {
  return {certificate_path(name) + ".pem", certificate_path(name) + ".key"};
}

const tls_server& usual_server() {
  static const tls_server server({.identity = identity_of("server")});
  return server;
}

const tls_client& usual_client() {
  static const tls_client client({.ca_file = certificate_path("root.pem")});
  return client;
}

task<std::pair<tcp_stream, tcp_stream>> tcp_pair() {
  auto listener = tcp_listener::bind("127.0.0.1:0");
  tcp_stream near = co_await tcp_stream::connect(listener.local_address());
  tcp_stream far = co_await listener.accept();
  for (tcp_stream* end : {&near, &far}) {
    end->set_send_buffer_size(100'000);
    end->set_receive_buffer_size(150'000);
  }
  co_return std::pair(std::move(near), std::move(far));
}

void on_each_duplex(const pair_test& body) {
  on_kind("TCP", tcp_pair, body.on_descriptors);
  on_kind("Unix", [] { return at_once(unix_stream::pair()); }, body.on_descriptors);
  on_kind("memory", [] { return at_once(memory_stream::pair()); }, body.on_layers);
  on_kind("TLS over TCP", tls_over_tcp, body.on_layers);
  // Less than a record, so that every long write leaves some behind.
  on_kind("TLS over memory", [] { return tls_pair(memory_stream::pair(5000)); }, body.on_layers);
}

void on_each_stream(const pair_test& body) {
  const auto pipe = [] {
    pipe_ends ends = make_pipe();
    return at_once(std::pair(std::move(ends.writer), std::move(ends.reader)));
  };
  on_kind("pipe", pipe, body.on_descriptors);
  on_each_duplex(body);
}

std::string pattern(std::size_t size) {
  static const std::string all = [] {
    std::string made(4 * flood_size, '\0');
    std::minstd_rand random;
    for (char& letter : made) letter = static_cast<char>(random() >> 8);
    return made;
  }();
  return all.substr(0, size);
}

}  // namespace plait::test
