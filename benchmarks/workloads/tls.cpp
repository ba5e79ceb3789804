#include <plait/tls.hpp>

#include "support/certificates.hpp"
#include "workloads/workload.hpp"

namespace benchmarks {
namespace {

plait::task<double> tls_echo(long port) {
  const plait::tls_server tls({.identity = {certificate_file()}});
  auto listener = plait::tcp_listener::bind("127.0.0.1:" + std::to_string(port));
  co_await plait::serve(listener, [&](plait::tcp_stream tcp) -> plait::task<> {
    plait::tls_stream client = co_await tls.accept(std::move(tcp));
    std::vector<char> buffer(echo_buffer_size);
    while (const std::size_t got = co_await client.read(buffer)) co_await client.write_all({buffer.data(), got});
  });
  fail("the listener closed");
}

const workload tls_echo_workload("tls-echo", 0, "cpu-ns/request", tls_echo);

}  // namespace
}  // namespace benchmarks
