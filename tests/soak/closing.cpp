// Connections that are closed with bytes unsent and input unread, so that they linger while their peers catch up.
#include <plait/io.hpp>

#include "loads.hpp"

namespace plait::test {
namespace {

/// Fills `near`, closes it, and has `far` read it all or leave half-way.
task<> close_when_full(descriptor_stream& near, descriptor_stream& far, bool with_reset) {
  co_await far.write_all("unread");
  const std::string block(16384, static_cast<char>(below(128)));
  std::size_t written = 0;
  while (const std::size_t more = near.try_write(block).value_or(0)) written += more;
  with_reset ? near.close_with_error() : near.close();

  const bool leaves = below(4) == 0;
  std::string part(block.size(), 0);
  for (std::size_t received = 0; received < written;) {
    if (below(8) == 0) co_await sleep(up_to(1ms));
    if (leaves && below(4) == 0) co_return;
    const std::size_t count = co_await far.read(part);
    if (!expect(count != 0 && part.compare(0, count, block, 0, count) == 0)) co_return;
    received += count;
  }
  const result<std::size_t> end = co_await as_result(far.read(part));
  expect(with_reset ? !end && end.error() == std::errc::connection_reset : end && *end == 0);
}

}  // namespace

task<> lingering_closes(commons& /*shared*/) {
  auto listener = tcp_listener::bind("127.0.0.1:0");
  tcp_stream far = co_await tcp_stream::connect(listener.local_address());
  tcp_stream near = co_await listener.accept();
  near.set_send_buffer_size(128 << 10);
  // Mostly a reset, because each orderly close keeps a port for a minute.
  co_await close_when_full(near, far, below(16) != 0);
  far.abort();
}

}  // namespace plait::test
