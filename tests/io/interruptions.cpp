// What a pending or later call on a socket gets when one of its ends changes state.
#include <thread>

#include "fixtures.hpp"

namespace plait::test {
namespace {

/// Writes to a peer that does not read, until that fails.
task<ending> write_until_failure(tcp_stream& stream) {
  const std::string block(65536, 'x');
  for (;;) {
    const ending ended = co_await ending_of(stream.write_all(block));
    if (!ended.returned) co_return ended;
  }
}

TEST_CASE("a writer that waits for room is failed by its own side's shutdown or close, and by its peer's going") {
  const int cause = GENERATE(0, 1, 2, 3);
  on_each_poller([=]() -> task<> {
    connection ends = co_await connected();
    ends.client.set_send_buffer_size(4096);
    auto writer = spawn(write_until_failure(ends.client));
    co_await ends.server.readable();
    co_await settle();
    if (cause == 0) ends.client.close();
    if (cause == 1) ends.client.shutdown_write();
    if (cause == 2) ends.server.close();
    if (cause == 3) ends.server.abort();
    const std::error_code code = (co_await writer).code;
    expect(cause == 0 ? code == io_errc::closed
                      : code == std::errc::broken_pipe || code == std::errc::connection_reset);
    ends.server.abort();
  });
}

TEST_CASE("shutdown_write may be repeated, also after both ends have closed or the peer has reset") {
  const bool reset = GENERATE(false, true);
  on_each_poller([=]() -> task<> {
    connection ends = co_await connected();
    if (!reset) ends.client.shutdown_write();
    reset ? ends.server.abort() : ends.server.close();
    expect_eq((co_await ending_of(read_to_end(ends.client))).returned, !reset);
    for (int time = 0; time < 3; ++time) expect_eq(ending_of_call([&] { ends.client.shutdown_write(); }).what, "");
  });
}

TEST_CASE("an empty write sends nothing, and ends nothing") {
  on_each_poller([]() -> task<> {
    connection ends = co_await connected();
    auto reader = spawn(read_to_end(ends.server));
    expect_eq(co_await ends.client.write(std::string_view()), 0);
    co_await ends.client.write_all(std::string_view());
    co_await settle();
    expect(!reader.done());
    co_await write_and_end(ends.client, "after");
    expect_eq(co_await reader, "after");
  });
}

TEST_CASE("a client that has sent its request and closed before it is accepted is still read whole") {
  on_each_poller([]() -> task<> {
    tcp_listener listener = local_listener();
    {
      tcp_stream client = co_await tcp_stream::connect(listener.local_address());
      co_await client.write_all("request");
    }
    tcp_stream server = co_await listener.accept();
    expect_eq(co_await read_to_end(server), "request");
  });
}

TEST_CASE("a reader goes on when the runtime that first waited for its socket ends") {
  const poller_kind poller = GENERATE(poller_kind::automatic, poller_kind::epoll);
  on_runtime({.procs = 1, .poller = poller}, [&](runtime& lasting) {
    connection ends = lasting.block_on(connected());
    join_handle<std::string> reader;
    {
      runtime passing({.procs = 1, .poller = poller});
      passing.block_on([&]() -> task<> { expect(!co_await as_result(timeout(1ms, ends.server.readable()))); });
      reader = lasting.spawn(read_to_end(ends.server));
      lasting.block_on(settle());
    }
    lasting.block_on(write_and_end(ends.client, "late"));
    expect_eq(reader.get(), "late");
  });
}

}  // namespace
}  // namespace plait::test
