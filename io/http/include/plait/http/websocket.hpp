#pragma once

#include <plait/http/response.hpp>
#include <plait/sync/channel.hpp>

namespace plait::http {

struct websocket_message {
  std::string data;
  /// Text is valid UTF-8.
  bool is_binary = false;
};

/// A WebSocket, as `response::websocket` lends it. The library answers pings while no message waits to be received, and
/// closes the connection when the conversation returns. Each wait is a single operation, and so can be a case of
/// `select`. Threads: any number.
class websocket {
  using messages = channel<websocket_message>;

 public:
  /// Waits for the next message; empty once the connection has ended. Cancelled: none was taken.
  auto receive() const noexcept PLAIT_LIFETIMEBOUND { return incoming_.recv(); }

  /// Queues a message, and waits while the client is behind. Throws `channel_closed` once the connection has ended,
  /// which the conversation may let pass. Cancelled: nothing was sent.
  auto send(std::string text) const PLAIT_LIFETIMEBOUND { return outgoing_.send({std::move(text), false}); }
  auto send_binary(std::string bytes) const PLAIT_LIFETIMEBOUND { return outgoing_.send({std::move(bytes), true}); }

  /// Ends the connection with this close code, after the messages that are queued. It does not wait.
  void close(std::uint16_t code = 1000) noexcept {
    std::uint16_t none = 0;
    close_code_.compare_exchange_strong(none, code);
    outgoing_.close();
  }

 private:
  friend internal::access;

  messages incoming_;
  messages outgoing_{16};
  std::atomic<std::uint16_t> close_code_{0};
};

}  // namespace plait::http
