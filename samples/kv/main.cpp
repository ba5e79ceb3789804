// A key-value server with publish and subscribe, which speaks enough of Redis's protocol for its clients.
#include "kv/session.hpp"
#include "support/service.hpp"

namespace kv {
namespace {

class connection {
 public:
  connection(plait::tcp_stream& client, store& data, topics& news, const samples::service& service,
             samples::seconds timeout)
      : client_(client),
        in_(client, command_limit),
        out_(client),
        session_(data, news, out_),
        service_(service),
        timeout_(timeout) {}

  plait::task<> run() {
    for (bool more = true; more;) {
      const bool needs_input = execute_buffered();
      if (out_.size() != 0) co_await plait::timeout(timeout_, out_.flush());
      if (over_) break;
      if (needs_input) more = co_await await_input();
    }
    client_.shutdown_write();
    if (over_ || service_.draining()) co_await samples::outwait(in_);
  }

 private:
  /// Executes commands until there are enough replies to send. True if it ran out of commands first.
  bool execute_buffered() {
    try {
      while (!over_ && out_.size() < plait::buffered_writer::default_capacity) {
        const std::size_t length = parser_.parse(in_.buffered());
        if (length == 0) return true;
        session_.execute(parser_.command());
        in_.consume(length);
        deadline_.reset();
        over_ = session_.is_over();
      }
    } catch (const protocol_error& error) {
      add_error(out_, std::string("Protocol error: ") + error.what());
      over_ = true;
    }
    return false;
  }

  /// False if the connection should end.
  plait::task<bool> await_input() {
    if (!in_.buffered().empty()) return await_rest();
    if (service_.draining() && std::exchange(served_, true)) return samples::has_more(in_);
    if (session_.is_subscribed()) return await_input_or_message();
    return service_.await_request(in_, samples::seconds::max());
  }

  /// One time limit covers a whole command, however slowly it trickles in.
  plait::task<bool> await_rest() {
    if (!deadline_) deadline_ = plait::lowlevel::deadline_after(timeout_);
    co_return (co_await plait::timeout_at(*deadline_, in_.fill())) != 0;
  }

  plait::task<bool> await_input_or_message() {
    auto event = co_await plait::select(in_.fill(), session_.next_message(), service_.drain());
    if (event.index() == 0) co_return std::get<0>(event) != 0;
    if (event.index() == 2) co_return true;
    auto& news = std::get<1>(event);
    if (news) session_.pass_on(*news);
    co_return news.has_value();
  }

  plait::tcp_stream& client_;
  plait::buffered_reader in_;
  plait::buffered_writer out_;
  session session_;
  command_parser parser_;
  const samples::service& service_;
  samples::seconds timeout_;
  std::optional<plait::steady_clock::time_point> deadline_;
  bool over_ = false;
  bool served_ = false;  // it has had its last full wait of the drain
};

}  // namespace
}  // namespace kv

int main(int argc, char** argv) {
  samples::endpoint where{.port = 6380};
  double timeout = 10;
  samples::command_line flags(
      "Serves GET, SET, INCR, DEL, PING, ECHO, PUBLISH, SUBSCRIBE and UNSUBSCRIBE to Redis's clients.");
  flags.endpoint(where);
  flags.option("--request-timeout", &timeout, "Seconds to send a command, or take a reply").within(0, 86400);
  return flags.run(argc, argv, [&] {
    kv::store data;
    kv::topics news;
    samples::service service(where);
    return plait::run(service.run([&](plait::tcp_stream client) -> plait::task<> {
      kv::connection connection(client, data, news, service, samples::seconds(timeout));
      co_await connection.run();
    }));
  });
}
