// A TCP proxy. Half-closes and resets pass through it, and a silent connection holds no buffer.
#include <iostream>

#include "support/service.hpp"

namespace {

plait::task<> forward(plait::tcp_stream client, const std::string& target) {
  auto server = co_await plait::as_result(plait::timeout(std::chrono::seconds(10), plait::tcp_stream::connect(target)));
  if (!server) {
    std::cerr << "connect to " + target + ": " + server.error().message() + '\n';
    client.abort();
    co_return;
  }
  // A reset from either side is routine here, and is passed on to the other.
  static_cast<void>(co_await plait::as_result(plait::copy_both_ways(client, *server)));
}

}  // namespace

int main(int argc, char** argv) {
  samples::endpoint where{.port = 7001};
  std::string target;
  double drain_timeout = 5;
  samples::command_line flags("Forwards each TCP connection to another address.");
  flags.endpoint(where).option("--to", &target, "HOST:PORT to forward to").required();
  flags.option("--drain-timeout", &drain_timeout, "Seconds that connections may go on after SIGTERM").within(0, 86400);
  return flags.run(argc, argv, [&] {
    plait::run(plait::resolve(target));  // a mistake in it should show now, not at the first client
    samples::service proxy(where);
    return plait::run(proxy.run([&](plait::tcp_stream client) { return forward(std::move(client), target); },
                                samples::seconds(drain_timeout)));
  });
}
