// Prints plait's version and a port, echoes to one client there, and ends.
#include <array>
#include <iostream>
#include <plait/io.hpp>
#include <plait/runtime.hpp>
#include <plait/sync.hpp>
#include <plait/version.hpp>
#include <span>

namespace {

plait::task<> echo(plait::tcp_stream client, plait::event& finished) {
  std::array<char, 256> buffer{};
  while (const auto got = co_await client.read(buffer)) co_await client.write_all(std::span(buffer).first(got));
  finished.set();
}

plait::task<int> serve_one(plait::event& finished) {
  auto listener = plait::tcp_listener::bind("127.0.0.1:0");
  std::cout << PLAIT_VERSION << ' ' << listener.local_address().port() << '\n' << std::flush;
  plait::spawn(echo(co_await listener.accept(), finished));
  co_await finished.wait();
  co_return 0;
}

}  // namespace

int main() {
  plait::event finished;
  return plait::run(serve_one(finished));
}
