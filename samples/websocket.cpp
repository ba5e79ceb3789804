// A chat server. Each message goes to every client, and a browser that asks for the page gets one to chat from.
#include <plait/http.hpp>

#include "support/http.hpp"

namespace {

namespace http = plait::http;
using chat_room = plait::broadcast<std::string>;

constexpr std::uint16_t unsupported_data = 1003;

constexpr const char* page = R"(<!doctype html>
<title>chat</title>
<pre id="log"></pre>
<form id="form"><input id="line" autofocus autocomplete="off"></form>
<script>
  const room = new WebSocket(`ws://${location.host}/chat`);
  room.onmessage = (message) => log.append(message.data + "\n");
  form.onsubmit = () => { room.send(line.value); line.value = ""; return false; };
</script>
)";

plait::task<> relay(http::websocket& guest, std::string name, chat_room room) {
  auto messages = room.subscribe();
  room.send(name + " joined");
  for (;;) {
    auto next = co_await plait::select(guest.receive(), messages.recv());
    if (next.index() == 1) {
      if (messages.missed() != 0) co_await guest.send(std::to_string(messages.missed()) + " messages were missed");
      co_await guest.send(*std::get<1>(next));
      continue;
    }
    const std::optional<http::websocket_message>& said = std::get<0>(next);
    if (!said) co_return;
    if (said->is_binary) co_return guest.close(unsupported_data);
    room.send(name + ": " + said->data);
  }
}

http::router make_routes(chat_room room) {
  http::router routes;
  routes.get("/", [](http::request&) { return http::response::html(page); });
  routes.get("/chat", [room](http::request& request) {
    const auto chat = [room, name = request.peer().to_string()](http::websocket& guest) {
      return plait::finally(relay(guest, name, room), [&] { room.send(name + " left"); });
    };
    return http::response::websocket(chat, {.max_message_size = 16384});
  });
  return routes;
}

}  // namespace

int main(int argc, char** argv) {
  samples::endpoint where{.port = 8081};
  samples::command_line flags("A chat room for WebSocket clients, at /chat. Open its address in a browser.");
  flags.endpoint(where);
  return flags.run(argc, argv,
                   [&] { return plait::run(samples::serve_until_signal(where, make_routes(chat_room(1024)))); });
}
