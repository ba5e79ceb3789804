#include "support/service.hpp"

#include <iostream>

namespace samples {

service::service(const endpoint& where) : listener_(plait::tcp_listener::bind(where.text())) {
  std::cout << "listening on " << listener_.local_address() << '\n' << std::flush;
}

plait::task<> service::drain_on_signal() {
  co_await stop_.wait();
  draining_.store(true, std::memory_order_relaxed);
  listener_.close();
}

plait::task<bool> service::await_request(plait::buffered_reader& in, seconds idle) const {
  // A busy connection gets no further than this short wait, and so never touches the listener, which all of them share.
  // In a drain, it is also the time that a request on its way has to arrive.
  constexpr seconds moment(0.25);
  for (bool last_chance = false;; last_chance = true) {
    const auto soon = co_await plait::as_result(plait::timeout(std::min(moment, idle), in.fill()));
    if (soon || soon.error() != std::errc::timed_out || last_chance) co_return soon.value_or(0) != 0;
    const auto later = co_await plait::select(plait::as_result(in.fill()), plait::sleep(idle - moment), drain());
    if (later.index() != 2) co_return later.index() == 0 && std::get<0>(later).value_or(0) != 0;
  }
}

plait::task<bool> has_more(plait::buffered_reader& in) {
  if (in.buffered().empty())
    static_cast<void>(co_await plait::select_biased(plait::as_result(in.fill()), plait::otherwise));
  co_return !in.buffered().empty();
}

plait::task<> outwait(plait::buffered_reader& in) {
  const auto deadline = plait::steady_clock::now() + std::chrono::seconds(1);
  for (bool more = true; more && plait::steady_clock::now() < deadline;) {
    in.consume(in.buffered().size());
    more = (co_await plait::as_result(plait::timeout_at(deadline, in.fill()))).value_or(0) != 0;
  }
}

}  // namespace samples
