#pragma once

#include <plait/http/body.hpp>

#include <chrono>

namespace plait::http {

struct server_event {
  /// Any text. Each of its lines reaches the client as a line.
  std::string_view data{};
  /// The kind of event; browsers call one without "message".
  std::string_view name{};
  /// What the client sends as `Last-Event-ID` when it connects again.
  std::string_view id{};
  /// How long it should wait before that; zero leaves it as it is.
  std::chrono::milliseconds retry{};
};

/// Sends server-sent events, each at once. Its members wait, fail and are cancelled as `body_writer::write_all` is.
class event_writer {
 public:
  explicit event_writer(body_writer& out PLAIT_LIFETIMEBOUND) noexcept : out_(&out) {}

  /// Throws `std::system_error(invalid_argument)` if the name or the id has a control character.
  task<> send(const server_event& event);
  task<> send(std::string_view data) { return send(server_event{.data = data}); }

  /// Sends a comment, which clients ignore, and which keeps a proxy from closing a silent stream.
  task<> keep_alive() { return deliver(":\n\n"); }

 private:
  task<> deliver(std::string text);

  body_writer* out_;
};

}  // namespace plait::http
