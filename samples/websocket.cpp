// A chat server: Beast's HTTP and WebSocket on plait's streams. Each message goes to every client, and a browser that
// asks for the page gets one to chat from.
#include <plait/asio/beast.hpp>
#include <plait/sync.hpp>

#include <boost/asio/strand.hpp>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <boost/beast/websocket.hpp>

#include "support/service.hpp"

namespace {

namespace http = boost::beast::http;
namespace websocket = boost::beast::websocket;
using namespace std::chrono_literals;

// A WebSocket is read and written at once, and has a timer, so all of its steps run on one strand.
using strand = boost::asio::strand<plait::asio_executor>;
using connection = websocket::stream<plait::asio_stream<plait::tcp_stream, strand>, false>;
using request = http::request<http::empty_body>;

constexpr std::size_t longest_message = 16384;
constexpr auto patience = 10s;

constexpr std::string_view page = R"(<!doctype html>
<title>chat</title>
<pre id="log"></pre>
<form id="form"><input id="line" autofocus autocomplete="off"></form>
<script>
  const room = new WebSocket(`ws://${location.host}/`);
  room.onmessage = (message) => log.append(message.data + "\n");
  form.onsubmit = () => { room.send(line.value); line.value = ""; return false; };
</script>
)";

/// A browser lets any site's script open a WebSocket, and says which site that was.
bool is_from_another_site(const request& asked) {
  const auto origin = asked[http::field::origin];
  const std::size_t scheme_end = origin.find("://");
  return !origin.empty() && (scheme_end == origin.npos || origin.substr(scheme_end + 3) != asked[http::field::host]);
}

class guest {
 public:
  guest(plait::asio_context& context, plait::tcp_stream stream, const plait::broadcast<std::string>& room)
      : name_(stream.name()), socket_(context, std::move(stream)), room_(room) {
    socket_.set_option(websocket::stream_base::timeout{patience, 60s, true});
    socket_.read_message_max(longest_message);
    socket_.auto_fragment(false);
  }

  plait::task<> attend(const samples::service& service) {
    request asked;
    auto reading = plait::timeout(patience, http::async_read(socket_.next_layer(), buffer_, asked, token_));
    if (!co_await plait::as_result(std::move(reading))) co_return;
    if (is_from_another_site(asked)) co_return co_await answer(http::status::forbidden, "");
    if (!websocket::is_upgrade(asked)) {
      const bool wants_page = asked.method() == http::verb::get && asked.target() == "/";
      co_return co_await answer(wants_page ? http::status::ok : http::status::not_found, wants_page ? page : "");
    }

    auto messages = room_.subscribe();
    if (!co_await plait::as_result(socket_.async_accept(asked, token_))) co_return;
    room_.send(name_ + " joined");
    // An error says only that this client has left, or has broken the protocol, which Beast has told it.
    static_cast<void>(co_await plait::as_result(plait::when_all(listen(), relay(messages, service))));
    room_.send(name_ + " left");
  }

 private:
  plait::task<> answer(http::status status, std::string_view body) {
    http::response<http::string_body> response(status, 11, body);
    response.set(http::field::content_type, "text/html; charset=utf-8");
    response.keep_alive(false);
    response.prepare_payload();
    co_await plait::timeout(patience, http::async_write(socket_.next_layer(), response, token_));
  }

  plait::task<> listen() {
    for (;;) {
      buffer_.clear();
      if (!co_await plait::as_result(socket_.async_read(buffer_, token_)) || !socket_.got_text()) break;
      room_.send(name_ + ": " + boost::beast::buffers_to_string(buffer_.data()));
    }
    deaf_.set();
  }

  /// The one task that writes.
  plait::task<> relay(plait::subscription<std::string>& messages, const samples::service& service) {
    for (;;) {
      const auto next = co_await plait::select(messages.recv(), service.drain(), deaf_.wait());
      if (next.index() != 0) {
        const auto why = next.index() == 1 ? websocket::close_code::going_away : websocket::close_code::unknown_data;
        co_return co_await socket_.async_close(why, token_);
      }
      if (messages.missed() != 0) co_await send(std::to_string(messages.missed()) + " messages were missed");
      co_await send(*std::get<0>(next));
    }
  }

  plait::task<> send(const std::string& text) {
    co_await plait::timeout(patience, socket_.async_write(boost::asio::buffer(text), token_));
  }

  std::string name_;
  connection socket_;
  plait::use_task_t<strand> token_ = plait::use_task(socket_.get_executor());
  boost::beast::flat_buffer buffer_;
  plait::broadcast<std::string> room_;
  plait::event deaf_;  // the client has left, or has sent something that is not text
};

plait::task<int> serve_chat(samples::endpoint where) {
  samples::service service(where);
  plait::asio_context context;
  const plait::broadcast<std::string> room(1024);
  co_return co_await service.run([&](plait::tcp_stream stream) -> plait::task<> {
    guest newcomer(context, std::move(stream), room);
    co_await newcomer.attend(service);
  });
}

}  // namespace

int main(int argc, char** argv) {
  samples::endpoint where{.port = 8081};
  samples::command_line flags("A chat room for WebSocket clients. Open its address in a browser.");
  flags.endpoint(where);
  return flags.run(argc, argv, [&] { return plait::run(serve_chat(where)); });
}
