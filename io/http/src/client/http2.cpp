// The client's side of HTTP/2.
#include <plait/http/errors.hpp>
#include <plait/runtime/as_result.hpp>
#include <plait/runtime/lowlevel/condition_operation.hpp>
#include <plait/runtime/lowlevel/spawner.hpp>
#include <plait/runtime/shield.hpp>
#include <plait/runtime/spawn.hpp>
#include <plait/runtime/this_task.hpp>
#include <plait/runtime/timeout.hpp>

#include "client/pool.hpp"
#include "http2/session.hpp"
#include "message/text.hpp"

namespace plait::http::internal {
namespace {

constexpr std::uint32_t response_window = 1 << 20;

using flag_wait = lowlevel::condition_wait<lowlevel::event_flag>;

struct asked_stream : http2_stream {
  int status = 0;
};

/// A base, so that the transport is made before the session and outlives it.
struct transport_owner {
  std::unique_ptr<transport> connection;
};

class client_session final : public http2_connection,
                             transport_owner,
                             public http2_session,
                             public std::enable_shared_from_this<client_session> {
 public:
  client_session(std::unique_ptr<transport> connected, const client_options& options)
      : transport_owner{std::move(connected)},
        http2_session(connection->wire, {static_cast<std::size_t>(options.max_header_size), response_window, 0,
                                         options.stall_timeout.span()}),
        idle_limit_(options.idle_timeout.span()),
        ping_limit_(options.connect_timeout.span()) {}

  static task<> run(std::shared_ptr<client_session> self) {
    // However the task ends, even with its runtime, the exchanges hear of it.
    struct closer {
      ~closer() {
        session.shut(errc::connection_lost);
        session.wire_.stream.close();
        session.has_settings.set();
      }
      client_session& session;
    } const at_the_end{*self};
    const lowlevel::resident_task not_waited_for;
    this_task::set_name("(HTTP/2 connection to " + self->wire_.stream.name() + ')');
    try {
      co_await self->pump();
      co_return;
    } catch (const std::bad_alloc&) {
      self->shut(std::make_error_code(std::errc::not_enough_memory));  // which its users throw
      co_return;
    } catch (const cancelled&) {
      const std::lock_guard guard(self->mutex_);
      if (self->is_over_) throw;
    }
    // At shutdown its users are about to be cancelled too, and must not take that for a lost connection.
    self->retire();
    static_cast<void>(co_await shield(as_result(timeout(std::chrono::seconds(1), self->pump()))));
  }

  std::unique_ptr<exchange> try_exchange(const std::shared_ptr<origin>& home) override {
    auto made = std::make_unique<stream_exchange>(home);
    const std::lock_guard guard(mutex_);
    // One is always taken, and nghttp2 holds it back if the server allows none for now.
    if (!takes_requests() || (users_ != 0 && users_ >= nghttp2_session_get_remote_settings(
                                                           native(), NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS)))
      return nullptr;
    made->attach(shared_from_this(), std::exchange(was_used_, true));
    ++users_;
    idle_since_ = time_point::max();
    return made;
  }

  bool is_retired() override {
    const std::lock_guard guard(mutex_);
    return !takes_requests();
  }

  void retire() noexcept override {
    const std::lock_guard guard(mutex_);
    is_retired_ = true;
    ring();
  }

  /// Once `has_settings` is set.
  std::error_code failure_to_start() {
    const std::lock_guard guard(mutex_);
    return is_established_ ? std::error_code() : end_cause();
  }

  lowlevel::event_flag has_settings;  // or has ended

 private:
  class stream_exchange final : public exchange {
   public:
    explicit stream_exchange(std::shared_ptr<origin> from) { home = std::move(from); }
    ~stream_exchange() override {
      if (session_) session_->leave(*stream_);
    }

    void attach(std::shared_ptr<client_session> session, bool is_reused) noexcept {
      session_ = std::move(session);
      is_reused_ = is_reused;
    }

    void begin(const outgoing& message) override {
      is_head_ = message.method == "HEAD";
      session_->submit(stream_, message);
    }

    task<result<>> upload(std::optional<std::string_view> text, message_body& content) override {
      http2_writer writer(*session_, *stream_);
      try {
        task<> writing = text ? writer.write_all(*text) : content.write_to(writer);
        co_await writing;
      } catch (const std::system_error& error) {
        if (!writer.has_failed()) throw;
        co_return error.code();
      }
      if (writer.has_failed()) co_return make_error_code(io_errc::partial_transfer);
      session_->end_output(*stream_);
      co_return result<>();
    }

    task<result<>> receive_head(time_point until) override {
      asked_stream& stream = *stream_;
      for (;;) {
        {
          const std::lock_guard guard(session_->mutex_);
          if (stream.has_head) break;
          if (stream.failure) co_return stream.failure;
          stream.readable.reset();
        }
        const result<> waited = co_await as_result(timeout_at(until, flag_wait(stream.readable)));
        if (!waited) co_return waited;
      }
      if (stream.head_size > session_->limits_.header_size) co_return make_error_code(errc::malformed_message);
      status = stream.status;
      fields = std::move(stream.fields);
      if (!is_head_ && !is_bodiless(status)) left_ = parse_number(*fields.get("content-length"));
      co_return result<>();
    }

    bool take_received(std::string& into) override {
      const std::lock_guard guard(session_->mutex_);
      size = left_;
      // Of a body that goes on, `pull` takes every part, since that opens the window.
      if (!stream_->input_ended) return false;
      if (into.empty()) {
        into.swap(stream_->inbox);
      } else {
        into += std::exchange(stream_->inbox, {});
      }
      return true;
    }

    task<result<std::string_view>> pull(time_point until) override {
      const result<std::string_view> part = co_await session_->receive(*stream_, until);
      if (part && left_) *left_ -= part->size();
      co_return part;
    }

    bool was_stale(std::error_code failure) const noexcept override {
      return is_reused_ && failure != std::errc::timed_out && failure != errc::stream_reset &&
             failure != errc::malformed_message;
    }

   private:
    std::shared_ptr<client_session> session_;
    std::shared_ptr<asked_stream> stream_ = std::make_shared<asked_stream>();
    std::optional<std::uint64_t> left_;
    bool is_reused_ = false;
    bool is_head_ = false;
  };

  /// Needs the mutex.
  bool takes_requests() const noexcept {
    return !is_over_ && !is_retired_ && !is_going_away_ && nghttp2_session_check_request_allowed(native()) != 0;
  }

  void submit(const std::shared_ptr<asked_stream>& stream, const outgoing& message) {
    const digits length(message.length.value_or(0));
    const bool has_data = !message.whole || !message.whole->empty();
    std::string text(message.whole.value_or(""));

    const std::lock_guard guard(mutex_);
    stream->failure = lacked_memory_ ? end_cause() : errc::stream_refused;  // unless it opens
    if (is_over_) return;
    fields_.clear();
    add_field(":method", message.method);
    add_field(":scheme", message.where.is_secure ? "https" : "http");
    add_field(":authority", message.fields.get("host").value_or(message.where.authority()));
    add_field(":path", message.where.target);
    if (message.has_body && message.length) add_field("content-length", length.view());
    if (message.accepts_gzip) add_field("accept-encoding", "gzip");
    add_fields(message.fields);
    std::erase_if(fields_, [](const nghttp2_nv& each) {
      return same_word({reinterpret_cast<const char*>(each.name), each.namelen}, "host");
    });
    const nghttp2_data_provider data = provide(*stream, std::move(text), message.whole.has_value());
    const int id = nghttp2_submit_request(native(), nullptr, fields_.data(), fields_.size(), has_data ? &data : nullptr,
                                          static_cast<http2_stream*>(stream.get()));
    if (id == NGHTTP2_ERR_STREAM_ID_NOT_AVAILABLE) return;
    open(stream, check(id));
    stream->failure.clear();
    ring();
  }

  void leave(asked_stream& stream) noexcept {
    const std::lock_guard guard(mutex_);
    // The connection may have died in silence, and must not take every later request with it.
    if (stream.self && !stream.has_head && answer_due_ == time_point::max() &&
        nghttp2_submit_ping(native(), NGHTTP2_FLAG_NONE, nullptr) == 0)
      answer_due_ = lowlevel::deadline_after(ping_limit_);
    if (stream.self) reset_locked(stream, NGHTTP2_CANCEL);
    if (--users_ != 0) return;
    idle_since_ = steady_clock::now();
    if (is_retired_) ring();  // else the pump wakes within the idle limit anyway
  }

  void on_pseudo_field(http2_stream& stream, std::string_view /*name*/, std::string_view value) override {
    static_cast<asked_stream&>(stream).status = static_cast<int>(parse_number(value).value_or(0));
  }

  void on_head(http2_stream& opened) override {
    auto& stream = static_cast<asked_stream&>(opened);
    stream.has_head = stream.status >= 200 || stream.head_size > limits_.header_size;
    if (!stream.has_head) stream.fields = {};
  }

  void on_received(const nghttp2_frame& frame) override {
    answer_due_ = time_point::max();
    if (frame.hd.type == NGHTTP2_SETTINGS && !std::exchange(is_established_, true)) has_settings.set();
  }

  time_point maintain() override {
    if (input_ended_ || now_ >= answer_due_) is_over_ = true;
    if (users_ == 0 && (is_retired_ || now_ - idle_since_ >= idle_limit_)) go_away();
    return is_going_away_ ? answer_due_
                          : std::min(answer_due_, lowlevel::later(std::min(idle_since_, now_), idle_limit_));
  }

  duration idle_limit_;
  duration ping_limit_;
  // Under the mutex.
  time_point answer_due_ = time_point::max();  // to a PING
  time_point idle_since_ = now_;
  std::uint32_t users_ = 0;  // exchanges, whether or not their stream is open
  bool is_established_ = false;
  bool was_used_ = false;
  bool is_retired_ = false;
};

}  // namespace

task<std::unique_ptr<exchange>> http2_connection::start(std::unique_ptr<transport> connection,
                                                        std::shared_ptr<origin> home) {
  const auto session = std::make_shared<client_session>(std::move(connection), *home->options);
  std::unique_ptr<exchange> first = session->try_exchange(home);
  spawn(client_session::run(session));
  try {
    co_await flag_wait(session->has_settings);
    if (const std::error_code failure = session->failure_to_start()) throw std::system_error(failure, "start HTTP/2");
    home->add(session);
  } catch (...) {
    session->retire();
    throw;
  }
  co_return std::move(first);
}

}  // namespace plait::http::internal
