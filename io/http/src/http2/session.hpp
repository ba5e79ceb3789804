// One HTTP/2 connection, for either side. nghttp2 keeps the protocol's state, and does no I/O.
//
// One task runs `pump`, which moves bytes between the link and nghttp2 and never runs users' code. Each exchange has a
// task of its own, which takes the mutex to queue or collect its bytes, and rings the bell so that the pump sends them.
// A stream's window opens only as its reader takes bytes, and the connection's at once, so that a reader that is behind
// holds up no other.
#pragma once

#include <plait/http/body.hpp>

#include <nghttp2/nghttp2.h>

#include <mutex>
#include <vector>

#include "http2/stream.hpp"

namespace plait::http::internal {

struct http2_limits {
  std::size_t header_size;
  std::uint32_t window;       // of each stream
  std::uint32_t max_streams;  // that the peer may open; zero for a client
  duration stall;
};

class http2_session {
 public:
  http2_session(const http2_session&) = delete;
  http2_session& operator=(const http2_session&) = delete;
  virtual ~http2_session() = default;

  /// The next part of a stream's body, which lasts until the next call; empty at the end. Cancelled: none was taken.
  task<result<std::string_view>> receive(http2_stream& stream, time_point deadline);
  /// Queues part of a stream's body, and waits while much is queued.
  task<result<>> send(http2_stream& stream, std::string_view bytes);
  void end_output(http2_stream& stream);
  /// Ends a stream, unless it has closed.
  void reset(http2_stream& stream, std::uint32_t code) noexcept;

 protected:
  http2_session(link& wire, const http2_limits& limits);

  /// Runs the connection to its end, and closes its streams. True if the link is fit for a clean close.
  task<bool> pump();
  /// Closes the streams for good.
  void shut(std::error_code cause) noexcept;

  // These are called with the mutex held.

  /// The stream for a request that the peer has begun.
  virtual void on_new_stream(std::int32_t /*id*/) {}
  /// A field whose name starts with a colon.
  virtual void on_pseudo_field(http2_stream& stream, std::string_view name, std::string_view value) = 0;
  virtual void on_head(http2_stream& stream) = 0;
  virtual void on_close(http2_stream& /*stream*/) {}
  /// Any frame that has come, or has gone.
  virtual void on_received(const nghttp2_frame& frame) = 0;
  virtual void on_sent(const nghttp2_frame& /*frame*/) {}
  /// Once a round, between reading and writing. Returns when it wants the next at the latest.
  virtual time_point maintain() = 0;

  /// After each round, without the mutex.
  virtual void after_round() {}

  // These need the mutex.

  void ring() noexcept {
    if (!bell_.is_ready()) bell_.set();
  }
  void open(std::shared_ptr<http2_stream> stream, std::int32_t id) noexcept;
  /// Adds to the fields of the next head that is submitted. The text must last until then.
  void add_field(std::string_view name, std::string_view value);
  /// The same for those of `fields` that are the application's to set.
  void add_fields(const headers& fields);
  /// Returns how nghttp2 gets a stream's body, which starts with `text`.
  static nghttp2_data_provider provide(http2_stream& stream, std::string text, bool is_all) noexcept;
  void reset_locked(http2_stream& stream, std::uint32_t code) noexcept;
  /// Sends GOAWAY, and lets the open streams finish.
  void go_away() noexcept;
  /// Sends GOAWAY, and ends the connection.
  void terminate(std::uint32_t code) noexcept;
  /// Throws if a call of nghttp2's has failed, and else returns its result.
  static int check(int returned);
  /// Why it is over, unless the link failed.
  std::error_code end_cause() const noexcept;
  nghttp2_session* native() const noexcept { return native_.get(); }

  link& wire_;
  const http2_limits limits_;
  std::mutex mutex_;
  lowlevel::intrusive_list<http2_stream> streams_;  // the open ones
  std::size_t stream_count_ = 0;
  std::vector<nghttp2_nv> fields_;
  time_point now_ = steady_clock::now();  // at the start of this round
  bool input_ended_ = false;
  bool is_going_away_ = false;
  bool is_over_ = false;
  bool lacked_memory_ = false;

 private:
  struct callbacks;
  struct deleter {
    void operator()(nghttp2_session* session) const noexcept { nghttp2_session_del(session); }
  };

  /// Returns the time of the next round, or nothing if there is none.
  std::optional<time_point> run_round();
  time_point reset_stalled_streams() noexcept;
  void close(http2_stream& stream, std::error_code cause) noexcept;

  std::unique_ptr<nghttp2_session, deleter> native_;
  lowlevel::event_flag bell_;
  time_point next_sweep_;
  std::size_t continuations_ = 0;  // of the head that is coming
};

/// Writes a streamed body to one stream.
class http2_writer final : public body_writer {
 public:
  http2_writer(http2_session& session, http2_stream& stream) noexcept : session_(session), stream_(stream) {}
  bool has_failed() const noexcept { return is_broken_; }

 private:
  task<> put(std::string_view bytes) override;

  http2_session& session_;
  http2_stream& stream_;
  bool is_broken_ = false;
};

}  // namespace plait::http::internal
