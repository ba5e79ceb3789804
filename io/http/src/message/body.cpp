#include <plait/http/body.hpp>
#include <plait/http/errors.hpp>
#include <plait/http/events.hpp>
#include <plait/io/errors.hpp>

#include <algorithm>
#include <cstring>

#include "message/text.hpp"

namespace plait::http {
namespace {

class produced_source final : public internal::body_source {
 public:
  explicit produced_source(message_body::producer produce) noexcept : produce_(std::move(produce)) {}
  task<> write_to(body_writer& out) override { return produce_(out); }

 private:
  message_body::producer produce_;
};

class collector final : public body_writer {
 public:
  collector(std::uint64_t limit, bool is_request) noexcept : limit_(limit), is_request_(is_request) {}

  void require_room(std::uint64_t more) const {
    if (more <= limit_ - text.size()) return;
    if (is_request_) throw status_error(413);
    throw std::system_error(errc::too_large, "read a body with a limit of " + std::to_string(limit_) + " bytes");
  }

  std::string text;

 private:
  task<> put(std::string_view bytes) override {
    require_room(bytes.size());
    text.append(bytes);
    co_return;
  }

  std::uint64_t limit_;
  bool is_request_;
};

void append_line(std::string& text, std::string_view name, std::string_view value) {
  text.append(name).append(": ").append(value).push_back('\n');
}

}  // namespace

task<> body_writer::write_all(const_buffer bytes) {
  if (left_) {
    if (bytes.size() > *left_) lowlevel::throw_misuse("a body is longer than the size that was declared for it");
    *left_ -= bytes.size();
  }
  return put({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

task<> body_writer::flush() { co_return; }

task<std::string_view> internal::body_source::next() {
  lowlevel::throw_misuse("this body is written by a producer, and cannot be read in parts: use write_to or read_all");
}

task<> internal::body_source::write_to(body_writer& out) {
  for (;;) {
    const std::string_view part = co_await next();
    if (part.empty()) break;
    co_await out.write_all(part);
  }
}

std::optional<message_body> internal::body_source::prepare(const request& /*asked*/, response& /*answer*/) {
  return std::nullopt;
}

task<> internal::body_source::take_over(upgraded_connection& /*connection*/) {
  lowlevel::throw_misuse("the body of a WebSocket's response was replaced");
}

message_body message_body::produced_by(producer produce, std::optional<std::uint64_t> size, bool is_endless) {
  message_body made;
  made.source_ = std::make_unique<produced_source>(std::move(produce));
  made.source_->size = size;
  made.source_->is_endless = is_endless;
  return made;
}

void message_body::require_unspoilt() const {
  if (source_ && source_->is_spoilt) lowlevel::throw_error(io_errc::partial_transfer, "read a body");
}

void message_body::drop(std::size_t count) noexcept {
  if (used_ < text_.size()) {
    used_ += count;
  } else {
    part_.remove_prefix(count);
  }
}

task<std::size_t> message_body::read(mutable_buffer room) {
  if (room.empty()) lowlevel::throw_error(io_errc::empty_buffer, "read a body");
  require_unspoilt();
  if (held().empty() && source_) {
    part_ = co_await source_->next();
    if (source_->size) *source_->size -= part_.size();
    if (part_.empty()) source_.reset();
  }
  const std::size_t count = held().copy(reinterpret_cast<char*>(room.data()), room.size());
  drop(count);
  co_return count;
}

task<std::string> message_body::collect(std::uint64_t limit, bool is_request) {
  if (collected_) lowlevel::throw_misuse("this body has been read already");
  collector whole(limit, is_request);
  whole.require_room(size().value_or(0));
  collected_ = true;
  if (!source_ && used_ == 0 && part_.empty()) co_return std::exchange(text_, {});
  // A peer that only declares a large body must not get the memory for it.
  whole.text.reserve(static_cast<std::size_t>(std::min<std::uint64_t>(size().value_or(0), 256 << 10)));
  co_await write_to(whole);
  co_return std::move(whole.text);
}

task<> message_body::write_to(body_writer& out) {
  require_unspoilt();
  // A producer may write other bodies to its writer, which goes on counting for the outermost.
  const bool counts = !out.left_ && size().has_value();
  if (counts) out.left_ = size();
  if (source_) source_->is_spoilt = true;  // unless this gets to the end
  while (!held().empty()) {
    co_await out.write_all(held());
    drop(held().size());
  }
  if (source_) co_await source_->write_to(out);
  source_.reset();
  if (counts && std::exchange(out.left_, std::nullopt) != 0U)
    lowlevel::throw_misuse("a body is shorter than the size that was declared for it");
}

task<> event_writer::send(const server_event& event) {
  if (std::ranges::any_of(event.name, internal::is_control) || std::ranges::any_of(event.id, internal::is_control))
    internal::throw_invalid("the name or the id of an event has a control character");
  std::string text;
  if (!event.name.empty()) append_line(text, "event", event.name);
  if (!event.id.empty()) append_line(text, "id", event.id);
  if (event.retry.count() > 0) append_line(text, "retry", std::to_string(event.retry.count()));
  for (std::string_view rest = event.data;;) {
    const std::size_t end = rest.find_first_of("\r\n");
    append_line(text, "data", rest.substr(0, end));
    if (end == std::string_view::npos) break;
    rest.remove_prefix(rest.substr(end).starts_with("\r\n") ? end + 2 : end + 1);
  }
  return deliver(text + '\n');
}

task<> event_writer::deliver(std::string text) {
  co_await out_->write_all(text);
  co_await out_->flush();
}

}  // namespace plait::http
