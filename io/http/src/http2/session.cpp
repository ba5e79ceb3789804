#include "http2/session.hpp"

#include <plait/http/errors.hpp>
#include <plait/runtime/as_result.hpp>
#include <plait/runtime/lowlevel/condition_operation.hpp>
#include <plait/runtime/select.hpp>
#include <plait/runtime/timeout.hpp>
#include <plait/runtime/yield.hpp>

#include "message/access.hpp"
#include "message/text.hpp"

namespace plait::http::internal {
namespace {

/// With this much in a stream's outbox, or in the link's, no more is put there.
constexpr std::size_t high_water = 64 << 10;

/// What a peer must take of a stream within the stall limit.
constexpr std::size_t least_progress = 16 << 10;

using flag_wait = lowlevel::condition_wait<lowlevel::event_flag>;

std::string_view text_of(const std::uint8_t* bytes, std::size_t size) noexcept {
  return {reinterpret_cast<const char*>(bytes), size};
}

void announce(lowlevel::event_flag& flag) noexcept {
  if (!flag.is_ready()) flag.set();
}

}  // namespace

/// What nghttp2 calls, with the mutex held.
struct http2_session::callbacks {
  /// Calls a function below, and keeps its exception out of C.
  template <auto Function, class Result = int, class... Args>
  static Result guarded(void* self, Args... arguments) noexcept {
    try {
      return Function(*static_cast<http2_session*>(self), arguments...);
    } catch (const std::bad_alloc&) {
      static_cast<http2_session*>(self)->lacked_memory_ = true;
      return NGHTTP2_ERR_CALLBACK_FAILURE;
    }
  }

  static http2_stream* find(http2_session& self, std::int32_t id) noexcept {
    return static_cast<http2_stream*>(nghttp2_session_get_stream_user_data(self.native(), id));
  }

  static int begin_frame(http2_session& self, const nghttp2_frame_hd* frame) {
    self.continuations_ = frame->type == NGHTTP2_CONTINUATION ? self.continuations_ + 1 : 0;
    if (self.continuations_ > 32 + self.limits_.header_size / 1024) self.terminate(NGHTTP2_ENHANCE_YOUR_CALM);
    return self.is_over_ ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
  }

  static int begin_head(http2_session& self, const nghttp2_frame* frame) {
    if (frame->headers.cat == NGHTTP2_HCAT_REQUEST) self.on_new_stream(frame->hd.stream_id);
    return 0;
  }

  static int header(http2_session& self, const nghttp2_frame* frame, std::string_view name, std::string_view value) {
    http2_stream* const stream = find(self, frame->hd.stream_id);
    if (stream == nullptr || stream->has_head) return 0;   // trailers are dropped
    stream->head_size += name.size() + value.size() + 32;  // as RFC 9113 counts
    if (stream->head_size > self.limits_.header_size) return 0;
    if (name.starts_with(':')) {
      self.on_pseudo_field(*stream, name, value);
    } else {
      access::add_received(stream->fields, name, value);
    }
    return 0;
  }

  static int data(http2_session& self, std::int32_t id, std::string_view bytes) {
    check(nghttp2_session_consume_connection(self.native(), bytes.size()));
    if (http2_stream* const stream = find(self, id)) {
      stream->inbox.append(bytes);
      announce(stream->readable);
    }
    return 0;
  }

  static int received(http2_session& self, const nghttp2_frame* frame) {
    self.on_received(*frame);
    const bool is_head = frame->hd.type == NGHTTP2_HEADERS;
    http2_stream* const stream = is_head || frame->hd.type == NGHTTP2_DATA ? find(self, frame->hd.stream_id) : nullptr;
    if (stream == nullptr) return 0;
    stream->input_ended = (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
    if (is_head && !stream->has_head) self.on_head(*stream);
    if (is_head || stream->input_ended) announce(stream->readable);
    return 0;
  }

  static int sent(http2_session& self, const nghttp2_frame* frame) {
    self.on_sent(*frame);
    return 0;
  }

  /// A head that cannot go, as one over nghttp2's limit, would otherwise leave its stream open.
  static int not_sent(http2_session& self, const nghttp2_frame* frame, int cause) {
    http2_stream* const stream = find(self, frame->hd.stream_id);
    if (stream != nullptr && cause == NGHTTP2_ERR_FRAME_SIZE_ERROR && frame->headers.cat != NGHTTP2_HCAT_REQUEST)
      self.reset_locked(*stream, NGHTTP2_INTERNAL_ERROR);
    return 0;
  }

  static int closed(http2_session& self, std::int32_t id, std::uint32_t code) {
    if (http2_stream* const stream = find(self, id))
      self.close(*stream, code == NGHTTP2_REFUSED_STREAM ? errc::stream_refused : errc::stream_reset);
    return 0;
  }

  static ssize_t write(http2_session& self, std::string_view bytes) {
    self.wire_.out.append(bytes);
    return static_cast<ssize_t>(bytes.size());
  }

  /// Says how long the next DATA frame is. `write_data` then copies its bytes straight to the link.
  static ssize_t measure_data(nghttp2_session* /*native*/, std::int32_t /*id*/, std::uint8_t* /*room*/,
                              std::size_t most, std::uint32_t* flags, nghttp2_data_source* source,
                              void* /*self*/) noexcept {
    const auto& stream = *static_cast<const http2_stream*>(source->ptr);
    if (stream.unsent() == 0 && !stream.output_ended) return NGHTTP2_ERR_DEFERRED;
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
    if (stream.output_ended && stream.unsent() <= most) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<ssize_t>(std::min(most, stream.unsent()));
  }

  static int write_data(http2_session& self, const std::uint8_t* frame_header, std::size_t size, http2_stream* stream) {
    self.wire_.out.append(text_of(frame_header, 9));
    self.wire_.out.append(std::string_view(stream->outbox).substr(stream->sent, size));
    stream->sent += size;
    stream->moved += size;
    if (stream->moved >= least_progress) {
      stream->moved = 0;
      stream->last_progress = self.now_;
    }
    if (!stream->output_ended && stream->unsent() < high_water) announce(stream->writable);
    return self.wire_.out.size() < high_water ? 0 : NGHTTP2_ERR_PAUSE;
  }

  static void install(nghttp2_session_callbacks* table) noexcept {
    using native = nghttp2_session*;
    using frame = const nghttp2_frame*;
    using bytes = const std::uint8_t*;
    using std::int32_t, std::size_t, std::uint8_t;
    nghttp2_session_callbacks_set_on_begin_frame_callback(
        table, [](native, const nghttp2_frame_hd* start, void* self) { return guarded<begin_frame>(self, start); });
    nghttp2_session_callbacks_set_on_begin_headers_callback(
        table, [](native, frame head, void* self) { return guarded<begin_head>(self, head); });
    nghttp2_session_callbacks_set_on_header_callback(
        table, [](native, frame head, bytes name, size_t name_size, bytes value, size_t size, uint8_t, void* self) {
          return guarded<header>(self, head, text_of(name, name_size), text_of(value, size));
        });
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
        table, [](native, uint8_t, int32_t id, bytes part, size_t size, void* self) {
          return guarded<data>(self, id, text_of(part, size));
        });
    nghttp2_session_callbacks_set_on_frame_recv_callback(
        table, [](native, frame each, void* self) { return guarded<received>(self, each); });
    nghttp2_session_callbacks_set_on_frame_send_callback(
        table, [](native, frame each, void* self) { return guarded<sent>(self, each); });
    nghttp2_session_callbacks_set_on_frame_not_send_callback(
        table, [](native, frame each, int cause, void* self) { return guarded<not_sent>(self, each, cause); });
    nghttp2_session_callbacks_set_on_stream_close_callback(
        table, [](native, int32_t id, std::uint32_t code, void* self) { return guarded<closed>(self, id, code); });
    nghttp2_session_callbacks_set_send_callback(table, [](native, bytes part, size_t size, int, void* self) {
      return guarded<write, ssize_t>(self, text_of(part, size));
    });
    nghttp2_session_callbacks_set_send_data_callback(
        table, [](native, nghttp2_frame*, bytes start, size_t size, nghttp2_data_source* source, void* self) {
          return guarded<write_data>(self, start, size, static_cast<http2_stream*>(source->ptr));
        });
  }
};

int http2_session::check(int returned) {
  if (returned == NGHTTP2_ERR_NOMEM) throw std::bad_alloc();
  if (returned < 0) throw std::system_error(errc::malformed_message, nghttp2_strerror(returned));
  return returned;
}

http2_session::http2_session(link& wire, const http2_limits& limits) : wire_(wire), limits_(limits) {
  nghttp2_session_callbacks* table = nullptr;
  check(nghttp2_session_callbacks_new(&table));
  const std::unique_ptr<nghttp2_session_callbacks, void (*)(nghttp2_session_callbacks*)> owned_table(
      table, nghttp2_session_callbacks_del);
  callbacks::install(table);

  nghttp2_option* option = nullptr;
  check(nghttp2_option_new(&option));
  const std::unique_ptr<nghttp2_option, void (*)(nghttp2_option*)> owned_option(option, nghttp2_option_del);
  nghttp2_option_set_no_auto_window_update(option, 1);
  nghttp2_option_set_no_closed_streams(option, 1);

  const bool is_server = limits.max_streams != 0;
  nghttp2_session* made = nullptr;
  check((is_server ? nghttp2_session_server_new2 : nghttp2_session_client_new2)(&made, table, this, option));
  native_.reset(made);

  const std::array<nghttp2_settings_entry, 3> settings{
      {{is_server ? NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS : NGHTTP2_SETTINGS_ENABLE_PUSH, limits.max_streams},
       {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, limits.window},
       {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, static_cast<std::uint32_t>(limits.header_size)}}};
  check(nghttp2_submit_settings(made, NGHTTP2_FLAG_NONE, settings.data(), settings.size()));
  check(nghttp2_session_set_local_window_size(made, NGHTTP2_FLAG_NONE, 0, 16 << 20));
}

std::error_code http2_session::end_cause() const noexcept {
  return lacked_memory_ ? std::make_error_code(std::errc::not_enough_memory) : errc::connection_lost;
}

void http2_session::open(std::shared_ptr<http2_stream> stream, std::int32_t id) noexcept {
  http2_stream& opened = *stream;
  opened.id = id;
  opened.self = std::move(stream);
  streams_.push_back(opened);
  ++stream_count_;
}

void http2_session::close(http2_stream& stream, std::error_code cause) noexcept {
  const std::shared_ptr<http2_stream> kept = std::move(stream.self);
  streams_.remove(stream);
  --stream_count_;
  if (!stream.failure) stream.failure = cause;
  on_close(stream);
  announce(stream.readable);
  announce(stream.writable);
}

void http2_session::shut(std::error_code cause) noexcept {
  const std::lock_guard guard(mutex_);
  is_over_ = true;
  if (cause == std::errc::not_enough_memory) lacked_memory_ = true;
  while (http2_stream* const stream = streams_.front()) close(*stream, cause);
  native_.reset();
}

void http2_session::add_field(std::string_view name, std::string_view value) {
  // NOLINTNEXTLINE(*-const-cast): nghttp2 copies them
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
  };
  fields_.push_back({bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE});
}

void http2_session::add_fields(const headers& fields) {
  const auto add = [this](field each) { add_field(each.name, each.value); };
  if (access::is_plain(fields)) {
    for (const field each : fields) add(each);
  } else {
    for_each_end_to_end(fields, add);
  }
}

nghttp2_data_provider http2_session::provide(http2_stream& stream, std::string text, bool is_all) noexcept {
  stream.outbox = std::move(text);
  stream.output_ended = is_all;
  stream.last_progress = {};
  return {.source = {.ptr = &stream}, .read_callback = &callbacks::measure_data};
}

void http2_session::reset_locked(http2_stream& stream, std::uint32_t code) noexcept {
  if (stream.failure) return;
  stream.failure = errc::stream_reset;
  if (nghttp2_submit_rst_stream(native(), NGHTTP2_FLAG_NONE, stream.id, code) != 0) is_over_ = true;
  announce(stream.readable);
  announce(stream.writable);
  ring();
}

void http2_session::reset(http2_stream& stream, std::uint32_t code) noexcept {
  const std::lock_guard guard(mutex_);
  reset_locked(stream, code);
}

void http2_session::go_away() noexcept {
  if (std::exchange(is_going_away_, true)) return;
  if (nghttp2_submit_goaway(native(), NGHTTP2_FLAG_NONE, nghttp2_session_get_last_proc_stream_id(native()),
                            NGHTTP2_NO_ERROR, nullptr, 0) != 0)
    is_over_ = true;
}

void http2_session::terminate(std::uint32_t code) noexcept {
  if (!std::exchange(is_over_, true)) nghttp2_session_terminate_session(native(), code);
}

task<result<std::string_view>> http2_session::receive(http2_stream& stream, time_point deadline) {
  for (;;) {
    {
      const std::lock_guard guard(mutex_);
      if (!stream.inbox.empty()) {
        stream.taken.clear();
        stream.taken.swap(stream.inbox);
        if (!stream.failure && !stream.input_ended) {
          check(nghttp2_session_consume_stream(native(), stream.id, stream.taken.size()));
          if (nghttp2_session_want_write(native()) != 0) ring();
        }
        co_return std::string_view(stream.taken);
      }
      if (stream.input_ended) co_return std::string_view();
      if (stream.failure) co_return stream.failure;
      stream.readable.reset();
    }
    const result<> waited = co_await as_result(timeout_at(deadline, flag_wait(stream.readable)));
    if (!waited) co_return waited.error();
  }
}

task<result<>> http2_session::send(http2_stream& stream, std::string_view bytes) {
  while (!bytes.empty()) {
    {
      const std::lock_guard guard(mutex_);
      if (stream.failure) co_return stream.failure;
      if (stream.unsent() < high_water) {
        if (stream.unsent() == 0) {
          stream.last_progress = {};
          // It fails harmlessly unless the stream had run dry.
          if (nghttp2_session_resume_data(native(), stream.id) == NGHTTP2_ERR_NOMEM) throw std::bad_alloc();
        }
        stream.outbox.erase(0, std::exchange(stream.sent, 0));
        const std::string_view piece = bytes.substr(0, high_water);
        stream.outbox.append(piece);
        bytes.remove_prefix(piece.size());
        ring();
        continue;
      }
      stream.writable.reset();
    }
    // The pump resets a stream that has stalled.
    co_await flag_wait(stream.writable);
  }
  co_return result<>();
}

void http2_session::end_output(http2_stream& stream) {
  const std::lock_guard guard(mutex_);
  if (stream.failure) return;
  stream.output_ended = true;
  if (stream.unsent() == 0) stream.last_progress = {};
  if (nghttp2_session_resume_data(native(), stream.id) == NGHTTP2_ERR_NOMEM) throw std::bad_alloc();
  ring();
}

/// A sweep stamps the output that it finds waiting, so that queueing some need not read the clock.
time_point http2_session::reset_stalled_streams() noexcept {
  if (streams_.empty()) return time_point::max();
  if (now_ < next_sweep_) return next_sweep_;
  for (http2_stream* each = streams_.front(); each != nullptr; each = decltype(streams_)::after(*each)) {
    const bool waits = each->unsent() != 0 || (each->output_ended && !each->failure &&
                                               nghttp2_session_get_stream_local_close(native(), each->id) == 0);
    if (!waits) continue;
    if (each->last_progress == time_point()) each->last_progress = now_;
    if (now_ - each->last_progress < limits_.stall || each->failure) continue;
    reset_locked(*each, NGHTTP2_CANCEL);
    each->failure = std::make_error_code(std::errc::timed_out);
  }
  return next_sweep_ = lowlevel::later(now_, limits_.stall / 4);
}

std::optional<time_point> http2_session::run_round() {
  constexpr std::size_t most_queued_frames = 10'000;
  const std::lock_guard guard(mutex_);
  now_ = steady_clock::now();
  if (const std::string_view input = wire_.in.buffered(); !input.empty()) {
    const auto* const bytes = reinterpret_cast<const std::uint8_t*>(input.data());
    if (nghttp2_session_mem_recv(native(), bytes, input.size()) < 0) terminate(NGHTTP2_PROTOCOL_ERROR);
    wire_.in.consume(input.size());
    // A peer that asks for answers and reads none.
    if (nghttp2_session_get_outbound_queue_size(native()) > most_queued_frames + 2 * stream_count_)
      terminate(NGHTTP2_ENHANCE_YOUR_CALM);
  }
  const time_point next = std::min(reset_stalled_streams(), maintain());
  const std::size_t streams_before = stream_count_;
  bell_.reset();
  if (wire_.out.size() < high_water && nghttp2_session_send(native()) != 0) is_over_ = true;
  if (is_over_ || (nghttp2_session_want_read(native()) == 0 && nghttp2_session_want_write(native()) == 0))
    return std::nullopt;
  // `maintain` must see a connection that has become idle. With output, another round follows anyway.
  return stream_count_ != streams_before && wire_.out.size() == 0 ? now_ : next;
}

task<bool> http2_session::pump() {
  std::error_code failure;
  for (time_point last_progress = now_; !failure;) {
    const std::size_t held = wire_.out.size();
    const std::optional<time_point> next_round = run_round();
    after_round();
    if (!next_round) break;

    const std::size_t unsent = wire_.out.size();
    if (held == 0) last_progress = now_;
    const time_point stalls_at = unsent == 0 ? time_point::max() : lowlevel::later(last_progress, limits_.stall);
    const auto first = co_await select(only_if(unsent != 0, as_result(wire_.out.flush())),
                                       sleep_until(std::min(*next_round, stalls_at)),
                                       only_if(!input_ended_, as_result(wire_.in.fill())), flag_wait(bell_));
    if (first.index() == 0) {
      failure = std::get<0>(first).error();
    } else if (first.index() == 2) {
      failure = std::get<2>(first).error();
      input_ended_ = std::get<2>(first).value_or(0) == 0;
    } else if (first.index() == 3) {
      co_await yield();  // the other exchanges that are ready then leave in the same write
    }
    // On a busy machine the time may have run out before any write was tried.
    const bool is_late = !failure && now_ >= stalls_at;
    if (is_late) wire_.out.flush().try_complete();
    if (wire_.out.size() == 0) continue;
    if (wire_.out.size() < unsent) {
      last_progress = steady_clock::now();
    } else if (is_late) {
      failure = std::make_error_code(std::errc::timed_out);
    }
  }
  const std::error_code cause = failure ? failure : end_cause();
  wire_.report(cause);
  shut(cause);
  after_round();
  if (!failure) failure = (co_await wire_.send()).error();
  co_return !failure;
}

task<> http2_writer::put(std::string_view bytes) {
  result<> sent = make_error_code(io_errc::partial_transfer);
  if (!std::exchange(is_broken_, true)) sent = co_await session_.send(stream_, bytes);
  if (!sent) throw std::system_error(sent.error(), "write a body to an HTTP/2 stream");
  is_broken_ = false;
}

}  // namespace plait::http::internal
