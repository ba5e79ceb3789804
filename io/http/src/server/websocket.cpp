// WebSocket, by Beast on the Asio bridge. A reader and a writer move messages between Beast's stream and the two
// channels that the user's conversation sees, so that cancelling one of its waits never breaks the connection.
#include <plait/asio/beast.hpp>
#include <plait/http/websocket.hpp>
#include <plait/io/layered_stream.hpp>
#include <plait/runtime.hpp>
#include <plait/sync/event.hpp>

#include <boost/asio/strand.hpp>
#include <boost/beast/websocket/stream.hpp>

#include "message/text.hpp"
#include "server/server.hpp"

namespace plait::http {
namespace internal {
namespace {

namespace beast = boost::beast;
using beast::websocket::close_code;
using conversation = std::function<task<>(websocket&)>;

/// How long a conversation may go on after its connection, and how long a client has to answer a close.
constexpr std::chrono::seconds parting_time(1);

/// A link as a stream, which starts with what the link has buffered.
class link_core final : public io_detail::stream_core {
  using direction = io_detail::direction;

 public:
  link_core(link& wire, std::atomic<std::size_t>& written) noexcept : wire_(wire), written_(written) {}

  result<std::size_t> read_now(mutable_buffer room) override {
    if (wire_.in.buffered().empty()) return wire_.stream.try_read(room);
    const result<std::size_t> count = peek_now(room);
    wire_.in.consume(*count);
    return count;
  }
  result<std::size_t> peek_now(mutable_buffer room) override {
    if (!ready(direction::in)) return io_detail::would_block();
    return wire_.in.buffered().copy(reinterpret_cast<char*>(room.data()), room.size());
  }
  result<std::size_t> write_now(const_buffer bytes) override {
    const result<std::size_t> count = wire_.stream.try_write(bytes);
    written_ += count.value_or(0);
    return count;
  }
  bool ready(direction way) override { return way == direction::out || wire_.has_input(false); }
  std::unique_ptr<io_detail::stream_wait> watch(direction way) override { return wire_.stream.watch(way); }
  bool peer_has_closed() override { return peer_closed().try_complete(); }
  std::unique_ptr<io_detail::stream_wait> watch_peer() override {
    return std::make_unique<io_detail::operation_wait<io_detail::peer_closed_operation>>(peer_closed());
  }
  void shutdown_write() override { wire_.stream.shutdown_write(); }
  void close(io_detail::close_mode mode) noexcept override {
    if (mark_closed()) wire_.stream.close_as(mode);
  }
  std::string name() override { return wire_.stream.name(); }

 private:
  io_detail::peer_closed_operation peer_closed() const noexcept {
    return io_detail::peer_closed_operation(wire_.stream.descriptor());
  }

  link& wire_;
  std::atomic<std::size_t>& written_;
};

struct link_stream : layered_stream {
  link_stream(link& wire, std::atomic<std::size_t>& written)
      : layered_stream(std::make_shared<link_core>(wire, written)) {}
};

beast::string_view beast_text(std::string_view text) noexcept { return {text.data(), text.size()}; }

asio_context& context_of(server& owner) {
  const std::lock_guard guard(owner.mutex);
  if (!owner.websocket_context) owner.websocket_context = std::make_shared<asio_context>();
  return *static_cast<asio_context*>(owner.websocket_context.get());
}

class session {
  using strand = boost::asio::strand<asio_executor>;

 public:
  session(upgraded_connection& upgraded, std::size_t message_limit)
      : upgraded_(upgraded),
        owner_(upgraded.client.owner),
        stream_(context_of(owner_), link_stream(upgraded.client.wire, written_)) {
    stream_.read_message_max(message_limit);
    stream_.auto_fragment(false);
  }

  task<> run(const conversation& converse) {
    if (!co_await accept()) co_return;
    co_await scope(
        [&](task_group& group) -> task<> {
          group.spawn(talk(converse), owner_.site);
          group.spawn(listen(), owner_.site);
          co_await deliver();
          // Unless the reader has seen the end by now, it is waiting for the conversation.
          access::incoming(socket_).close();
          access::outgoing(socket_).close();
          static_cast<void>(co_await as_result(timeout(parting_time, returned_.wait())));
          group.cancel();
        },
        owner_.site);
  }

 private:
  /// Awaits a step of Beast's. An error says only that the client has gone, has stalled or has broken the protocol.
  template <class Step>
  static task<bool> succeeds(duration limit, Step step) {
    const auto outcome = co_await as_result(timeout(limit, std::move(step)));
    co_return outcome.has_value();
  }

  task<bool> accept() {
    beast::http::request<beast::http::empty_body> asked(beast::http::verb::get, "/", 11);
    for (const char* name : {"Host", "Connection", "Upgrade", "Sec-WebSocket-Key", "Sec-WebSocket-Version"}) {
      if (const optional_view value = upgraded_.asked.header(name)) asked.set(name, beast_text(*value));
    }
    stream_.set_option(beast::websocket::stream_base::decorator([this](beast::websocket::response_type& answer) {
      answer.set(beast::http::field::server, "plait");
      for_each_end_to_end(upgraded_.answer.headers(),
                          [&](field each) { answer.insert(beast_text(each.name), beast_text(each.value)); });
    }));
    co_return co_await succeeds(stall_limit(), stream_.async_accept(asked, token_));
  }

  task<> talk(const conversation& converse) {
    try {
      co_await converse(socket_);
      socket_.close(close_code::normal);
    } catch (const channel_closed&) {
      if (!access::outgoing(socket_).is_closed()) fail();
    } catch (...) {
      fail();
    }
    returned_.set();
    access::incoming(socket_).close();
  }

  void fail() noexcept {
    report_failure(upgraded_.asked);
    socket_.close(close_code::internal_error);
  }

  task<> listen() {
    for (;;) {
      websocket_message message;
      auto room = boost::asio::dynamic_buffer(message.data);
      if (!co_await as_result(stream_.async_read(room, token_))) break;
      message.is_binary = stream_.got_binary();
      if (!co_await hand_over(message)) break;
    }
    ended_.set();
  }

  /// False if the client has gone, and the conversation does not take the message. Once that has returned, messages are
  /// dropped.
  task<bool> hand_over(websocket_message& message) {
    const auto& incoming = access::incoming(socket_);
    const io_detail::descriptor_ref socket = upgraded_.client.wire.stream.descriptor();
    const auto first =
        co_await select(as_result(incoming.send_from(message)), as_result(io_detail::peer_closed_operation(socket)));
    if (first.index() == 0) co_return true;
    co_return co_await succeeds(parting_time, incoming.send_from(message));
  }

  /// The one task that writes. It returns once the connection has ended.
  task<> deliver() {
    for (;;) {
      const auto next =
          co_await select_biased(ended_.wait(), access::outgoing(socket_).recv(), owner_.listener.closed());
      if (next.index() == 0) co_return;
      if (next.index() == 2 || !std::get<1>(next)) break;
      const websocket_message& message = *std::get<1>(next);
      if (!co_await succeeds(stall_limit(), write(message))) co_return;
      if (owner_.is_draining()) socket_.close(close_code::going_away);
    }
    socket_.close(close_code::going_away);
    static_cast<void>(co_await race(succeeds(duration::max(), stream_.async_close(access::close_code(socket_), token_)),
                                    await_parting(written_), owner_.site));
  }

  /// The time for a client's answer counts only if the close could be written.
  task<> await_parting(std::size_t written_before) const {
    co_await sleep(parting_time);
    if (written_ == written_before) co_await sleep(stall_limit());
  }

  task<> write(const websocket_message& message) {
    stream_.binary(message.is_binary);
    co_await stream_.async_write(boost::asio::buffer(message.data), token_);
  }

  duration stall_limit() const noexcept { return owner_.options.stall_timeout.span(); }

  upgraded_connection& upgraded_;
  server& owner_;
  std::atomic<std::size_t> written_{0};
  // It is read and written at once, so all of its steps run on one strand.
  beast::websocket::stream<asio_stream<link_stream, strand>, false> stream_;
  use_task_t<strand> token_ = use_task(stream_.get_executor());
  websocket socket_;
  event ended_;     // the reader has met the end
  event returned_;  // the conversation has
};

class websocket_source final : public body_source {
 public:
  websocket_source(conversation converse, websocket_options settings) noexcept
      : converse_(std::move(converse)), settings_(std::move(settings)) {}

  std::optional<message_body> prepare(const request& asked, response& answer) override {
    const bool upgrades =
        asked.method() == "GET" && asked.version() == "HTTP/1.1" && asked.headers().has_token("Upgrade", "websocket");
    if (upgrades && allows(asked)) {
      access::switch_protocols(answer);
      return std::nullopt;
    }
    answer.set_status(upgrades ? 403 : 426);
    if (!upgrades) answer.headers().set("Upgrade", "websocket");
    return message_body();
  }

  task<> take_over(upgraded_connection& upgraded) override {
    const auto running = std::make_unique<session>(upgraded, static_cast<std::size_t>(settings_.max_message_size));
    co_await running->run(converse_);
  }

 private:
  bool allows(const request& asked) const {
    const optional_view origin = asked.header("Origin");
    const std::size_t scheme_end = origin.find("://");
    return !origin ||
           (scheme_end != std::string_view::npos && same_word(origin.substr(scheme_end + 3), *asked.header("Host"))) ||
           std::ranges::any_of(settings_.other_origins,
                               [&](const std::string& other) { return other == "*" || same_word(other, *origin); });
  }

  conversation converse_;
  websocket_options settings_;
};

}  // namespace
}  // namespace internal

response response::upgrade_to(internal::conversation converse, websocket_options settings) {
  if (settings.max_message_size < 1) internal::throw_invalid("the option max_message_size must be at least 1");
  response made;
  made.content() = internal::access::make_body(
      {}, std::make_unique<internal::websocket_source>(std::move(converse), std::move(settings)));
  return made;
}

}  // namespace plait::http
