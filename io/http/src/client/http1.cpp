// The client's side of HTTP/1.1.
#include <plait/http/errors.hpp>

#include "client/pool.hpp"
#include "http1/framing.hpp"

namespace plait::http::internal {
namespace {

class plain_exchange final : public exchange {
 public:
  plain_exchange(std::unique_ptr<transport> connection, bool is_reused) noexcept
      : connection_(std::move(connection)), wire_(connection_->wire), is_reused_(is_reused) {}

  ~plain_exchange() override {
    if (is_sent_ && keeps_alive_ && status != 0 && reader_->is_complete() && wire_.in.buffered().empty()) {
      home->keep(std::move(connection_));
    } else if (!is_sent_) {
      wire_.stream.close_as(io_detail::close_mode::failure);
    }
  }

  void begin(const outgoing& message) override {
    is_head_ = message.method == "HEAD";
    is_chunked_ = message.has_body && !message.length;
    has_upload_ = !message.whole;
    keeps_alive_ = !message.fields.has_token("Connection", "close");
    expect_response();

    buffered_writer& out = wire_.out;
    out.append(message.method);
    out.append(" ");
    out.append(message.where.target);
    out.append(" HTTP/1.1\r\n");
    if (!message.fields.get("Host")) {
      out.append("Host: ");
      out.append(message.where.authority());
      out.append("\r\n");
    }
    append_fields(out, message.fields);
    if (message.accepts_gzip) out.append("Accept-Encoding: gzip\r\n");
    if (!keeps_alive_) out.append("Connection: close\r\n");
    if (message.has_body) append_framing(out, message.length);
    out.append("\r\n");
    if (message.whole) out.append(*message.whole);
  }

  task<result<>> upload(std::optional<std::string_view> text, message_body& content) override {
    result<> sent = co_await wire_.send(text.value_or(""));
    if (sent && !text) {
      message_writer writer(wire_, is_chunked_, nullptr);
      try {
        co_await content.write_to(writer);
      } catch (const std::system_error& error) {
        if (!writer.has_failed()) throw;
        co_return error.code();
      }
      if (!writer.finish()) co_return make_error_code(io_errc::partial_transfer);
      sent = co_await wire_.send();
    }
    is_sent_ = sent.has_value();
    co_return sent;
  }

  task<result<>> receive_head(time_point until) override {
    if (!has_upload_ && !is_sent_) {
      if (const result<> sent = co_await wire_.send(); !sent) co_return sent;
      is_sent_ = true;
    }
    constexpr int most_interim_responses = 16;
    for (; interim_ <= most_interim_responses; ++interim_, expect_response()) {
      if (const result<> read = co_await reader_->read_head(until); !read) co_return read;
      message_head& head = reader_->head();
      if (head.status == 101) break;  // nobody asked for that
      if (head.status < 200) continue;
      status = head.status;
      fields = std::move(head.fields);
      keeps_alive_ = keeps_alive_ && head.keep_alive;
      co_return result<>();
    }
    co_return make_error_code(errc::malformed_message);
  }

  bool take_received(std::string& into) override {
    if (into.empty()) {
      into = reader_->take_buffered();
    } else {
      into += reader_->take_buffered();
    }
    size = reader_->left();
    return reader_->is_complete();
  }

  task<result<std::string_view>> pull(time_point until) override { return reader_->read_part(until); }

  bool was_stale(std::error_code failure) const noexcept override {
    return is_reused_ && interim_ == 0 && !reader_->has_begun() && failure != std::errc::timed_out;
  }

 private:
  void expect_response() {
    reader_.emplace(wire_, parser::for_response(static_cast<std::size_t>(home->options->max_header_size), is_head_));
  }

  std::unique_ptr<transport> connection_;
  link& wire_;
  std::optional<message_reader> reader_;
  int interim_ = 0;  // responses with a status below 200
  bool is_reused_;
  bool is_head_ = false;
  bool is_chunked_ = false;
  bool has_upload_ = false;
  bool is_sent_ = false;
  bool keeps_alive_ = false;
};

}  // namespace

std::unique_ptr<exchange> http1_exchange(std::shared_ptr<origin> home, std::unique_ptr<transport> connection,
                                         bool is_reused) {
  auto made = std::make_unique<plain_exchange>(std::move(connection), is_reused);
  made->home = std::move(home);
  return made;
}

}  // namespace plait::http::internal
