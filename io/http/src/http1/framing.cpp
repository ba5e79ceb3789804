#include "http1/framing.hpp"

#include <plait/http/errors.hpp>

#include "message/access.hpp"
#include "message/text.hpp"

namespace plait::http::internal {

std::optional<std::uint64_t> message_reader::left() const noexcept {
  return parser_->head.length ? std::optional(*parser_->head.length - body_read_) : std::nullopt;
}

std::string_view message_reader::parse_buffered() {
  const parser::step step = parser_->feed(wire_->in.buffered());
  wire_->in.consume(step.used);
  body_read_ += step.body.size();
  return step.body;
}

bool message_reader::parse_head() {
  if (!parser_->has_head) parse_buffered();
  return parser_->has_head || refusal() != 0;
}

task<result<>> message_reader::read_head(time_point deadline) {
  while (!parse_head()) {
    const result<std::size_t> got = co_await wire_->receive(deadline);
    if (got.value_or(0) == 0) co_return got.error_or(errc::connection_lost);
  }
  if (refusal() != 0) co_return make_error_code(errc::malformed_message);
  co_return result<>();
}

std::string message_reader::take_buffered() {
  std::string text;
  while (!parser_->is_complete) {
    const std::string_view part = parse_buffered();
    if (part.empty()) break;
    text.append(part);
  }
  return text;
}

task<result<std::string_view>> message_reader::read_part(time_point deadline) {
  for (;;) {
    const std::string_view part = parse_buffered();
    if (refusal() != 0) co_return make_error_code(errc::malformed_message);
    if (!part.empty() || parser_->is_complete) co_return part;
    const result<std::size_t> got = co_await wire_->receive(deadline);
    if (!got) co_return got.error();
    if (*got != 0) continue;
    parser_->feed_end();
    if (!parser_->is_complete) co_return make_error_code(errc::connection_lost);
  }
}

void append_fields(buffered_writer& out, const headers& fields) {
  if (access::is_plain(fields)) return out.append(access::lines(fields));
  for_each_end_to_end(fields, [&](field each) {
    // The name and the value lie in one line.
    out.append(std::string_view(each.name.data(), each.name.size() + each.value.size() + 4));
  });
}

void append_framing(buffered_writer& out, std::optional<std::uint64_t> size) {
  if (!size) return out.append("Transfer-Encoding: chunked\r\n");
  out.append("Content-Length: ");
  out.append(digits(*size).view());
  out.append("\r\n");
}

void message_writer::check(const result<>& sent) {
  if (!sent) throw std::system_error(sent.error(), "write a body to " + wire_.stream.name());
  is_broken_ = false;
}

task<> message_writer::put(std::string_view bytes) {
  constexpr std::size_t most_gathered = 32 << 10;
  if (is_broken_) check(make_error_code(io_errc::partial_transfer));
  if (bytes.empty()) co_return;
  if (later_ != nullptr) later_->reclaim();
  buffered_writer& out = wire_.out;
  is_broken_ = true;  // until the chunk is whole
  if (chunked_) {
    out.append(digits(bytes.size(), 16).view());
    out.append("\r\n");
  }
  const bool is_long = bytes.size() > 2 * most_gathered;
  if (is_long) {
    check(co_await wire_.send(bytes));
  } else {
    out.append(bytes);
  }
  if (chunked_) out.append("\r\n");
  is_broken_ = false;
  if (later_ == nullptr || out.size() >= most_gathered) {
    co_await flush();
  } else {
    later_->lend();
  }
}

task<> message_writer::flush() {
  if (later_ != nullptr) later_->reclaim();
  const result<> sent = co_await wire_.send();
  if (sent) co_return;
  is_broken_ = true;
  check(sent);
}

bool message_writer::finish() {
  if (later_ != nullptr) later_->reclaim();
  if (chunked_ && !is_broken_) wire_.out.append("0\r\n\r\n");
  return !is_broken_;
}

}  // namespace plait::http::internal
