// The server's side of HTTP/1.
//
// An idle connection is one task. While requests follow each other closely, a *burst*, it is two: one reads them, runs
// their handlers in place and writes the answers, and a watcher cancels that one when the client's FIN comes. So a
// request pays for no task, timer or registration of its own.
#include <plait/http/errors.hpp>
#include <plait/runtime/as_result.hpp>
#include <plait/runtime/race.hpp>
#include <plait/runtime/this_task.hpp>
#include <plait/runtime/trace.hpp>

#include "http1/framing.hpp"
#include "message/text.hpp"
#include "server/server.hpp"

namespace plait::http::internal {
namespace {

using namespace std::chrono_literals;

/// Answers to pipelined requests are gathered up to this size.
constexpr std::size_t most_gathered = 32 << 10;
/// The most of a body that the handler left unread that is read and dropped to keep the connection.
constexpr std::uint64_t most_discarded = 256 << 10;
/// How long output may wait for more, and how long a burst goes unwatched: most are over by then.
constexpr auto moment = 1ms;
/// The task's name between requests. `plait-trace slowest` passes over a name in parentheses.
constexpr std::string_view idle_name = "(idle connection)";

void append_head(buffered_writer& out, const response& given, std::string_view connection_field) {
  if (given.status() == 200) {
    out.append("HTTP/1.1 200 OK\r\n");
  } else {
    out.append("HTTP/1.1 ");
    out.append(digits(static_cast<std::uint64_t>(given.status())).view());
    out.append(" ");
    out.append(reason_phrase(given.status()));
    out.append("\r\n");
  }
  if (access::is_plain(given.headers()) || !given.header("Date")) {
    out.append("Date: ");
    out.append(current_date());
    out.append("\r\n");
  }
  append_fields(out, given.headers());
  if (given.status() == 426 && given.header("Upgrade"))
    out.append("Connection: upgrade\r\nUpgrade: " + std::string(given.header("Upgrade")) + "\r\n");
  out.append(connection_field);
}

/// What is known of a request's body beside its reader.
struct incoming {
  message_reader reader;
  bool awaits_continue = false;
  bool has_failed = false;
};

void allow_body(incoming& message, buffered_writer& out) {
  if (std::exchange(message.awaits_continue, false)) out.append("HTTP/1.1 100 Continue\r\n\r\n");
}

class http1_source final : public request_source {
 public:
  http1_source(connection& client, incoming& message) noexcept
      : request_source(client.owner.options), wire_(client.wire), message_(message) {
    size = message.reader.left();
  }

 private:
  task<result<std::string_view>> pull(time_point deadline) override {
    if (message_.awaits_continue) {
      allow_body(message_, wire_.out);
      static_cast<void>(co_await wire_.send());  // after a failure, the read fails too
    }
    const result<std::string_view> part = co_await message_.reader.read_part(deadline);
    message_.has_failed = message_.has_failed || !part;
    co_return part;
  }

  link& wire_;
  incoming& message_;
};

class burst {
 public:
  explicit burst(connection& client) noexcept : client_(client), options_(client.owner.options), wire_(client.wire) {}

  task<> run(bool is_busy) {
    try {
      end = co_await answer_all(is_busy);
    } catch (const cancelled&) {  // NOLINT(bugprone-empty-catch): `end` says so
    }
  }

  /// Returns when the client has gone.
  task<> watch() {
    bool is_watching = false;
    for (time_point due = steady_clock::now() + moment;;) {
      const bool is_timed = due != time_point::max();
      auto next = select(only_if(is_watching, as_result(io_detail::peer_closed_operation(wire_.stream.descriptor()))),
                         only_if(!is_timed, later_.wanted()), sleep_until(due));
      if (!co_await lowlevel::happening(next)) co_return;
      const std::size_t woken_by = next.take().index();
      if (woken_by == 0) break;
      if (woken_by == 1) {
        due = steady_clock::now() + moment;
      } else {
        // Its wait is not the route's, in a profile or a dump. A trace knows that, since it outlasts each request.
        if (!std::exchange(is_watching, true) && !is_tracing()) this_task::set_name("(connection watcher)");
        due = later_.flush() ? time_point::max() : steady_clock::now() + 20 * moment;
      }
    }
    // A WebSocket's last messages come before the FIN, and it finds the end by reading.
    if (is_upgraded_.load(std::memory_order_relaxed)) co_await sleep_operation();
    wire_.note_peer_gone();
  }

  bool is_named_for_request() const noexcept { return name_ != nullptr; }

  sequel end = sequel::fail;

 private:
  task<sequel> answer_all(bool is_busy) {
    for (sequel next = sequel::keep;;) {
      skip_empty_lines();
      const bool has_request = next == sequel::keep && !wire_.in.buffered().empty();
      if (wire_.out.size() > (has_request ? most_gathered : 0)) {
        if (!co_await wire_.send()) co_return sequel::fail;
      }
      if (has_request) {
        next = co_await answer_one();
        continue;
      }
      end_request();
      if (next != sequel::keep || !is_busy) co_return next;
      // This wait leaves out the listener, which all connections share.
      const result<std::size_t> got =
          co_await wire_.receive(steady_clock::now() + std::min<duration>(busy_wait, options_.idle_timeout.span()));
      if (got.value_or(0) == 0) co_return got.error() == std::errc::timed_out ? sequel::keep : sequel::close;
    }
  }

  /// Some clients follow a body with one. More than two are left for the parser to refuse, or they would keep a
  /// connection alive.
  void skip_empty_lines() {
    const std::string_view input = wire_.in.buffered();
    if (!input.starts_with('\r') && !input.starts_with('\n')) return;
    const std::size_t count = std::min({input.find_first_not_of("\r\n"), input.size(), 4 - client_.skipped});
    wire_.in.consume(count);
    client_.skipped += count;
  }

  /// Only a trace needs a name for each request, and for the pauses of a burst.
  void begin_request(std::string_view route) {
    if (std::exchange(name_, route.data()) != route.data() || is_tracing()) this_task::set_name(route);
  }
  void end_request() {
    if (is_tracing() && std::exchange(name_, nullptr) != nullptr) this_task::set_name(idle_name);
  }

  sequel refuse(int status) {
    append_refusal(wire_.out, status);
    return sequel::outwait;
  }

  /// For a head that did not come whole. One time limit covers it all, however it trickles in.
  task<int> read_rest_of_head(message_reader& reader) {
    static_cast<void>(co_await wire_.send());
    end_request();
    const result<> read = co_await reader.read_head(lowlevel::deadline_after(options_.header_timeout.span()));
    if (read || reader.refusal() != 0) co_return reader.refusal();
    co_return read.error() == std::errc::timed_out ? 408 : 400;
  }

  task<sequel> answer_one() {
    incoming message{{wire_, parser::for_request(static_cast<std::size_t>(options_.max_header_size))}};
    message_reader& reader = message.reader;
    if (!reader.parse_head()) {
      if (const int status = co_await read_rest_of_head(reader); status != 0) co_return refuse(status);
    }
    std::string buffered = reader.take_buffered();
    if (reader.refusal() != 0) co_return refuse(reader.refusal());

    client_.skipped = 0;
    message_head& head = reader.head();
    std::unique_ptr<body_source> rest;
    if (!reader.is_complete()) {
      message.awaits_continue = head.expects_continue;
      rest = std::make_unique<http1_source>(client_, message);
      // Reading it may have to write, so nothing may be left to lend.
      if (!co_await wire_.send()) co_return sequel::fail;
    }
    request asked(std::move(head.method), std::move(head.target), std::move(head.fields),
                  access::make_body(std::move(buffered), std::move(rest)));
    access::set_context(asked, client_.context, head.is_old ? "HTTP/1.0" : "HTTP/1.1");

    const std::string_view route = find_route(client_.owner.routes, asked);
    begin_request(route);

    std::optional<response> given;
    later_.lend();
    try {
      given = co_await answer(client_.owner, asked);
    } catch (const cancelled&) {  // NOLINT(bugprone-empty-catch): the earlier answers still go
    }
    later_.reclaim();
    if (!given) co_return sequel::close;
    if (given->status() == 101) co_return co_await upgrade(asked, *given);
    const sequel next = co_await deliver(message, asked, *given);
    if (next == sequel::fail || reader.is_complete()) co_return next;
    if (next != sequel::keep || message.has_failed) co_return sequel::outwait;
    co_return co_await discard_rest(reader);
  }

  /// Writes a response, of which a short one stays in the buffer.
  task<sequel> deliver(incoming& message, const request& asked, response& given) {
    const bool has_body = asked.method() != "HEAD" && !is_bodiless(given.status());
    const bool is_streamed = has_body && access::source(given.content()) != nullptr;
    if (is_streamed) allow_body(message, wire_.out);  // its producer may read
    const sequel next = append_answer(message, asked, given, is_streamed);

    const std::string_view text = has_body && !is_streamed ? access::held(given.content()) : std::string_view();
    bool is_sent = true;
    if (is_streamed) {
      is_sent = co_await stream(asked, given.content(), message.reader.head().is_old);
    } else if (text.size() <= most_gathered) {
      wire_.out.append(text);
    } else {
      is_sent = (co_await wire_.send(text)).has_value();
    }
    co_return is_sent ? next : sequel::fail;
  }

  /// Appends the head of the response, which must say whether the connection goes on.
  sequel append_answer(incoming& message, const request& asked, response& given, bool is_streamed) {
    const message_head& head = message.reader.head();
    const std::optional<std::uint64_t> length = length_of(asked, given);
    bool keep = head.keep_alive && (length || !is_streamed || !head.is_old) &&
                (access::is_plain(given.headers()) || !given.headers().has_token("Connection", "close"));
    if (!message.reader.is_complete()) {
      keep = keep && !message.has_failed && !message.awaits_continue && given.status() != 413 &&
             (is_streamed || message.reader.left().value_or(0) <= most_discarded);
    }
    // The server's flag lags a little, so a connection that can spare the time asks the listener.
    const bool drains =
        client_.owner.is_draining() || (std::exchange(is_first_, false) && !client_.owner.listener.is_open());
    if (keep && drains) keep = message.reader.is_complete() && has_next_request(is_streamed);

    const char* const on = head.is_old ? "Connection: keep-alive\r\n" : "";
    append_head(wire_.out, given, keep ? on : "Connection: close\r\n");
    if (length || (is_streamed && !head.is_old)) append_framing(wire_.out, length);
    wire_.out.append("\r\n");
    if (keep) return sequel::keep;
    return head.keep_alive || !wire_.in.buffered().empty() ? sequel::outwait : sequel::close;
  }

  bool has_next_request(bool is_streamed) {
    skip_empty_lines();
    // A streamed response may be a view of the request's body, which a read would move.
    return is_streamed ? !wire_.in.buffered().empty() || wire_.is_readable() : wire_.has_input(true);
  }

  task<bool> stream(const request& asked, message_body& content, bool is_old) {
    const file_part* const part = access::source(content)->as_file();
    if (part != nullptr && access::held(content).empty() && wire_.stream.as_descriptor() != nullptr) {
      const result<> sent = co_await wire_.send_file(*part);
      co_return sent.has_value();
    }
    message_writer writer(wire_, !content.size() && !is_old, &later_);
    later_.lend();
    const bool written =
        co_await write_body(client_.owner, asked, content, writer, [&] { return writer.has_failed(); });
    later_.reclaim();
    if (writer.has_failed()) wire_.out.discard();
    co_return written&& writer.finish();
  }

  task<sequel> discard_rest(message_reader& reader) {
    if (!co_await wire_.send()) co_return sequel::fail;
    const time_point deadline =
        lowlevel::deadline_after(std::min(options_.header_timeout.span(), options_.stall_timeout.span()));
    for (std::uint64_t dropped = 0; dropped <= most_discarded && !client_.owner.is_draining();) {
      const result<std::string_view> part = co_await reader.read_part(deadline);
      if (!part) break;
      if (part->empty()) co_return sequel::keep;
      dropped += part->size();
    }
    co_return sequel::outwait;
  }

  task<sequel> upgrade(const request& asked, response& given) {
    is_upgraded_.store(true, std::memory_order_relaxed);
    if (!co_await wire_.send()) co_return sequel::fail;
    body_source* const source = access::source(given.content());
    upgraded_connection upgraded{client_, asked, given};
    if (source == nullptr) lowlevel::throw_misuse("the body of a WebSocket's response was replaced");
    co_await source->take_over(upgraded);
    co_return sequel::close;
  }

  connection& client_;
  const server_options& options_;
  link& wire_;
  delayed_flush later_{wire_.out};
  const char* name_ = nullptr;  // of the route that the task is named for
  bool is_first_ = true;
  std::atomic<bool> is_upgraded_{false};
};

}  // namespace

void append_refusal(buffered_writer& out, int status) {
  response given = refusal(status);
  const std::string_view text = access::held(given.content());
  append_head(out, given, "Connection: close\r\n");
  append_framing(out, text.size());
  out.append("\r\n");
  out.append(text);
}

task<sequel> serve_http1(connection& client, bool is_busy) {
  burst requests(client);
  static_cast<void>(co_await race(requests.run(is_busy), requests.watch(), client.owner.site));
  // In a dump, an idle connection must not pass for a request.
  if (requests.is_named_for_request() && requests.end != sequel::close) this_task::set_name(idle_name);
  co_return requests.end;
}

}  // namespace plait::http::internal
