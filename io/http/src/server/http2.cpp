// The server's side of HTTP/2. Each request is a child task of its connection's, which a reset cancels.
#include <plait/runtime/lowlevel/budget.hpp>
#include <plait/runtime/scope.hpp>
#include <plait/runtime/this_task.hpp>

#include "http2/session.hpp"
#include "message/text.hpp"
#include "server/server.hpp"

namespace plait::http::internal {
namespace {

constexpr std::uint32_t request_window = 256 << 10;
constexpr std::chrono::seconds reset_period(10);

struct served_stream : http2_stream {
  std::string method;
  std::string target;
  std::string authority;
  bool awaits_continue = false;
  bool is_answered = false;  // its task has nothing more to do
  child_handle handler;      // only the pump's task uses it
};

using stream_ptr = std::shared_ptr<served_stream>;

/// The fields as HTTP/1.1 would have them. Returns the status that refuses the request, or zero.
int complete_head(served_stream& stream, std::size_t header_limit) {
  if (stream.head_size > header_limit) return 431;
  if (stream.method == "CONNECT") return 501;
  headers& fields = stream.fields;
  const optional_view host = fields.get("host");
  if (!host) access::add_received(fields, "host", stream.authority);
  const std::string_view named = host ? *fields.get("host") : stream.authority;
  if (!is_authority(named) || (!stream.authority.empty() && !same_word(named, stream.authority))) return 400;
  if (stream.target.find('#') != std::string::npos) return 400;
  if (!fields.get("cookie")) return 0;
  std::string cookies;
  for (const field each : fields) {
    if (each.name == "cookie") cookies.append(cookies.empty() ? "" : "; ").append(each.value);
  }
  fields.remove("cookie");
  access::add_received(fields, "cookie", cookies);
  return 0;
}

class served_session final : public http2_session {
 public:
  explicit served_session(connection& client)
      : http2_session(client.wire, {static_cast<std::size_t>(client.owner.options.max_header_size), request_window,
                                    static_cast<std::uint32_t>(client.owner.options.max_streams),
                                    client.owner.options.stall_timeout.span()}),
        client_(client),
        options_(client.owner.options) {}
  ~served_session() override { shut(std::make_error_code(std::errc::operation_canceled)); }

  task<bool> run(task_group& handlers) {
    handlers_ = &handlers;
    handlers.spawn(await_drain(), client_.owner.site);
    const bool is_clean = co_await pump();
    handlers.cancel();
    co_return is_clean;
  }

 private:
  class source final : public request_source {
   public:
    source(served_session& session, served_stream& stream) noexcept
        : request_source(session.options_), session_(session), stream_(stream) {}

   private:
    task<result<std::string_view>> pull(time_point deadline) override {
      if (std::exchange(stream_.awaits_continue, false)) session_.allow_body(stream_);
      return session_.receive(stream_, deadline);
    }

    served_session& session_;
    served_stream& stream_;
  };

  // The pump's side.

  void on_new_stream(std::int32_t id) override {
    const auto stream = std::make_shared<served_stream>();
    access::lines(stream->fields).reserve(200);
    nghttp2_session_set_stream_user_data(native(), id, static_cast<http2_stream*>(stream.get()));
    open(stream, id);
    head_due_ = lowlevel::later(now_, options_.header_timeout.span());
    idle_since_ = time_point::max();
  }

  void on_pseudo_field(http2_stream& opened, std::string_view name, std::string_view value) override {
    auto& stream = static_cast<served_stream&>(opened);
    if (name == ":method") stream.method = value;
    if (name == ":path") stream.target = value;
    if (name == ":authority") stream.authority = value;
  }

  void on_head(http2_stream& stream) override {
    stream.has_head = true;
    head_due_ = time_point::max();
    arrived_.push_back(std::static_pointer_cast<served_stream>(stream.self));
  }

  void on_close(http2_stream& closed) override {
    auto& stream = static_cast<served_stream&>(closed);
    if (!stream.has_head) head_due_ = time_point::max();
    if (stream.is_answered) return;
    try {
      abandoned_.push_back(std::move(stream.handler));
    } catch (const std::bad_alloc&) {
      is_over_ = lacked_memory_ = true;  // which cancels them all
    }
  }

  void on_received(const nghttp2_frame& frame) override {
    if (frame.hd.type == NGHTTP2_RST_STREAM) count_reset();
    if (frame.hd.type == NGHTTP2_SETTINGS && std::exchange(is_new_, false)) head_due_ = time_point::max();
    // The client has seen the notice of the drain, so every request that it sent before has come.
    if (frame.hd.type == NGHTTP2_PING && (frame.hd.flags & NGHTTP2_FLAG_ACK) != 0 && last_call_) go_away();
  }

  void on_sent(const nghttp2_frame& frame) override {
    if (frame.hd.type == NGHTTP2_RST_STREAM) {
      const std::uint32_t code = frame.rst_stream.error_code;
      if (code != NGHTTP2_NO_ERROR && code != NGHTTP2_INTERNAL_ERROR) count_reset();
    } else if ((frame.hd.type == NGHTTP2_HEADERS || frame.hd.type == NGHTTP2_DATA) &&
               (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0 &&
               nghttp2_session_get_stream_remote_close(native(), frame.hd.stream_id) == 0) {
      // The answer is whole, and nobody will read the rest of the request.
      check(nghttp2_submit_rst_stream(native(), NGHTTP2_FLAG_NONE, frame.hd.stream_id, NGHTTP2_NO_ERROR));
    }
  }

  void count_reset() noexcept {
    if (now_ - resets_since_ > reset_period) {
      resets_since_ = now_;
      resets_ = 0;
    }
    ++resets_;
  }

  time_point maintain() override {
    if (resets_ > options_.max_resets) terminate(NGHTTP2_ENHANCE_YOUR_CALM);
    if (now_ >= head_due_) terminate(NGHTTP2_PROTOCOL_ERROR);
    admit_arrivals();
    if (input_ended_) {
      // The handlers are cancelled, and what they still give is sent.
      if (running_ == 0 && nghttp2_session_want_write(native()) == 0) is_over_ = true;
      return time_point::max();
    }
    if (is_draining_ && !last_call_) {
      last_call_ = now_ + drain_grace;
      if (nghttp2_submit_shutdown_notice(native()) != 0 ||
          nghttp2_submit_ping(native(), NGHTTP2_FLAG_NONE, nullptr) != 0)
        is_over_ = true;
    }
    if (stream_count_ == 0) idle_since_ = std::min(idle_since_, now_);
    const time_point leave_at =
        std::min(last_call_.value_or(time_point::max()), lowlevel::later(idle_since_, options_.idle_timeout.span()));
    if (now_ >= leave_at && !is_going_away_) {
      // On a busy machine the timer may fire before the poller has told of a request. It gets one more look.
      if (!std::exchange(has_looked_, true) && wire_.has_input(true)) return now_ + drain_grace;
      go_away();
    }
    return is_going_away_ ? head_due_ : std::min(head_due_, leave_at);
  }

  /// A handler may outlast its stream, so the limit on streams alone would not bound the handlers.
  void admit_arrivals() {
    std::erase_if(arrived_, [this](const stream_ptr& stream) {
      if (running_ >= 2 * options_.max_streams) reset_locked(*stream, NGHTTP2_REFUSED_STREAM);
      if (stream->failure || is_over_) return true;
      ++running_;
      return false;
    });
  }

  void after_round() override {
    for (const child_handle& handler : abandoned_) handler.cancel();
    abandoned_.clear();
    for (const stream_ptr& stream : arrived_) {
      lowlevel::end_submission();  // so that it does not queue behind the one before
      stream->handler = handlers_->spawn_cancellable(attend(stream), client_.owner.site);
      if (!stream->self) stream->handler.cancel();  // it closed within the round
    }
    arrived_.clear();
    if (input_ended_) handlers_->cancel();
  }

  task<> await_drain() {
    auto closed = client_.owner.listener.closed();
    if (!co_await lowlevel::happening(closed)) co_return;
    const std::lock_guard guard(mutex_);
    is_draining_ = true;
    ring();
  }

  // A request's side.

  task<> attend(stream_ptr stream) {
    bool is_whole = false;
    try {
      is_whole = co_await exchange(*stream);
    } catch (const cancelled&) {  // NOLINT(bugprone-empty-catch): the client has gone, or the server is stopping
    } catch (const std::bad_alloc&) {
      lowlevel::log_current_exception("answering a request");
    }
    const std::lock_guard guard(mutex_);
    stream->is_answered = true;
    if (!is_whole) reset_locked(*stream, NGHTTP2_INTERNAL_ERROR);
    --running_;
    ring();
  }

  task<bool> exchange(served_stream& stream) {
    const int refused = complete_head(stream, limits_.header_size);
    message_body content = body_of(stream);
    request asked(std::move(stream.method), std::move(stream.target), std::move(stream.fields), std::move(content));
    access::set_context(asked, client_.context, "HTTP/2");
    const std::string_view route = find_route(client_.owner.routes, asked);
    this_task::set_name(route);

    response given;
    if (refused != 0) {
      given = refusal(refused);
    } else {
      given = co_await answer(client_.owner, asked);
    }
    if (!respond(stream, asked, given)) co_return true;
    http2_writer writer(*this, stream);
    const bool written =
        co_await write_body(client_.owner, asked, given.content(), writer, [&] { return writer.has_failed(); });
    if (written) end_output(stream);
    co_return written;
  }

  message_body body_of(served_stream& stream) {
    {
      const std::lock_guard guard(mutex_);
      if (stream.input_ended) return std::move(stream.inbox);
    }
    stream.awaits_continue = stream.fields.has_token("expect", "100-continue");
    auto rest = std::make_unique<source>(*this, stream);
    rest->size = parse_number(*stream.fields.get("content-length"));
    return access::make_body({}, std::move(rest));
  }

  void allow_body(served_stream& stream) {
    const std::lock_guard guard(mutex_);
    if (stream.failure) return;
    fields_.clear();
    add_field(":status", "100");
    check(nghttp2_submit_headers(native(), NGHTTP2_FLAG_NONE, stream.id, nullptr, fields_.data(), 1, nullptr));
    ring();
  }

  /// Queues the head, and a body that is in memory. True if the body is still to be written.
  bool respond(served_stream& stream, const request& asked, response& given) {
    const std::optional<std::uint64_t> length = length_of(asked, given);
    const bool has_body = asked.method() != "HEAD" && !is_bodiless(given.status());
    const bool is_streamed = has_body && access::source(given.content()) != nullptr;
    if (is_streamed && std::exchange(stream.awaits_continue, false)) allow_body(stream);
    std::string text = has_body && !is_streamed ? access::take_held(given.content()) : std::string();
    const digits status(static_cast<std::uint64_t>(given.status()));
    const digits size(length.value_or(0));

    const std::lock_guard guard(mutex_);
    if (stream.failure) return false;
    fields_.clear();
    add_field(":status", status.view());
    if (length) add_field("content-length", size.view());
    if (access::is_plain(given.headers()) || !given.header("date")) add_field("date", current_date());
    add_fields(given.headers());
    const bool has_data = is_streamed || !text.empty();
    const nghttp2_data_provider data = provide(stream, std::move(text), !is_streamed);
    check(nghttp2_submit_response(native(), stream.id, fields_.data(), fields_.size(), has_data ? &data : nullptr));
    stream.is_answered = !is_streamed;
    if (is_streamed) ring();  // else the end of its task does
    return is_streamed;
  }

  connection& client_;
  const server_options& options_;
  task_group* handlers_ = nullptr;
  // For `after_round`.
  std::vector<stream_ptr> arrived_;
  std::vector<child_handle> abandoned_;
  // Under the mutex.
  std::int64_t running_ = 0;
  std::int64_t resets_ = 0;
  time_point resets_since_ = now_;
  time_point head_due_ = lowlevel::later(now_, options_.header_timeout.span());  // at first, the client's SETTINGS
  time_point idle_since_ = now_;
  std::optional<time_point> last_call_;  // in a drain: when no more requests are taken
  bool is_new_ = true;
  bool is_draining_ = false;
  bool has_looked_ = false;
};

}  // namespace

task<sequel> serve_http2(connection& client) {
  const auto session = std::make_unique<served_session>(client);
  const bool is_clean = co_await scope([&](task_group& handlers) { return session->run(handlers); }, client.owner.site);
  co_return is_clean ? sequel::outwait : sequel::fail;
}

}  // namespace plait::http::internal
