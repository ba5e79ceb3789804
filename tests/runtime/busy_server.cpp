// A server's new clients wait for no more than its old ones do.
#include <plait/io.hpp>

#include "common.hpp"
#include "support/preemption_clocks.hpp"

namespace plait::test {
namespace {

/// Each request is a byte, which says for how many milliseconds to compute. The answer is the same byte.
task<> answer_requests(tcp_stream client, counter& served) {
  for (std::array<unsigned char, 1> request{}; co_await client.read(request) != 0; ++served) {
    compute_for(request[0] * 1ms);
    co_await client.write_all(request);
  }
}

task<> ask(tcp_stream& server, unsigned char milliseconds) {
  std::array request{milliseconds};
  co_await server.write_all(request);
  co_await server.read_exact(request);
}

TEST_CASE("while kept connections keep a server busy, a new client waits for a few of their requests each") {
  constexpr int kept = 16;
  const auto milliseconds = GENERATE(as<unsigned char>(), 1, 5);
  on_each_clock({.procs = 1}, [&](runtime& rt) {
    counter served{0};
    auto listener = tcp_listener::bind("127.0.0.1:0");
    const address server = listener.local_address();
    auto serving =
        rt.spawn(serve(listener, [&](tcp_stream client) { return answer_requests(std::move(client), served); }));

    flag enough{false};
    const auto keep_asking = [&](int /*index*/) -> task<> {
      tcp_stream stream = co_await tcp_stream::connect(server);
      while (!enough) co_await ask(stream, milliseconds);
    };
    std::vector<int> waits;
    const auto come_and_go = [&]() -> task<> {
      while (served < kept) co_await sleep(1ms);
      while (waits.size() < 5) {
        tcp_stream stream = co_await tcp_stream::connect(server);
        const int before = served;
        co_await ask(stream, 0);
        waits.push_back(served - before);
      }
      enough = true;
    };
    run({.procs = 1}, when_all(parallel_for(0, kept, keep_asking), come_and_go));
    listener.close();
    serving.get();
    CHECK(std::ranges::max(waits) <= 5 * kept);
  });
}

}  // namespace
}  // namespace plait::test
