// A TCP echo server: one task for each connection. SIGINT or SIGTERM stops it.
#include <plait/io.hpp>

#include <array>
#include <iostream>

#include "support/command_line.hpp"

namespace {

plait::task<> echo(plait::tcp_stream client) {
  std::array<char, 16384> buffer;  // NOLINT(*-member-init): untouched pages cost no memory
  while (const std::size_t count = co_await client.read(buffer)) co_await client.write_all({buffer.data(), count});
}

plait::task<> close_on_signal(plait::signal_set& stop, plait::tcp_listener& listener) {
  co_await stop.wait();
  listener.close();
}

plait::task<int> serve_echo(std::string where) {
  plait::signal_set stop{SIGINT, SIGTERM};
  auto listener = plait::tcp_listener::bind(where);
  std::cout << "listening on " << listener.local_address() << '\n' << std::flush;
  co_await plait::scope([&](plait::task_group& group) {
    group.spawn(close_on_signal(stop, listener));
    return plait::serve(listener, echo, {.drain_timeout = std::chrono::seconds(1)});
  });
  co_return 0;
}

}  // namespace

int main(int argc, char** argv) {
  samples::endpoint where{.port = 7000};
  samples::command_line flags("Echoes what each client sends.");
  flags.endpoint(where);
  return flags.run(argc, argv, [&] { return plait::run(serve_echo(where.text())); });
}
