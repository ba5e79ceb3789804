// What the sample servers share: listening, and draining on SIGINT or SIGTERM without dropping a request.
#pragma once

#include <plait/io.hpp>

#include "support/command_line.hpp"

namespace samples {

using seconds = std::chrono::duration<double>;

class service {
 public:
  /// Binds, and prints "listening on ADDRESS".
  explicit service(const endpoint& where);

  /// Serves until a signal has come and the handlers have ended, or have had `drain_timeout` to.
  template <class Handler>
  plait::task<int> run(Handler handler, seconds drain_timeout = seconds(5)) {
    co_await plait::scope([&](plait::task_group& group) {
      group.spawn(drain_on_signal());
      return plait::serve(listener_, handler, {.max_connections = 50'000, .drain_timeout = drain_timeout});
    });
    co_return 0;
  }

  bool draining() const noexcept { return draining_.load(std::memory_order_relaxed); }
  /// Waits until it is.
  auto drain() const noexcept { return listener_.closed(); }

  /// Waits for the first bytes of a request. False if the client has left, has been silent for `idle`, or is silent
  /// during the drain.
  plait::task<bool> await_request(plait::buffered_reader& in, seconds idle) const;

 private:
  plait::task<> drain_on_signal();

  plait::signal_set stop_{SIGINT, SIGTERM};
  plait::tcp_listener listener_;
  std::atomic<bool> draining_{false};
};

/// Whether some of another request has arrived. It does not wait.
plait::task<bool> has_more(plait::buffered_reader& in);

/// Reads and drops what the client still sends, for a second at most. Closing with bytes unread would reset the
/// connection, which may destroy the last reply on its way.
plait::task<> outwait(plait::buffered_reader& in);

}  // namespace samples
