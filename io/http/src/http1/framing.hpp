// Reading and writing HTTP/1 messages on a link, for the server and the client alike.
#pragma once

#include <plait/http/body.hpp>

#include "http1/parser.hpp"
#include "wire/delayed_flush.hpp"
#include "wire/link.hpp"

namespace plait::http::internal {

/// Reads one message. After `errc::malformed_message`, `refusal` says why.
class message_reader {
 public:
  message_reader(link& wire, std::unique_ptr<parser> parsing) noexcept : wire_(&wire), parser_(std::move(parsing)) {}

  message_head& head() noexcept { return parser_->head; }
  int refusal() const noexcept { return parser_->refusal; }
  bool is_complete() const noexcept { return parser_->is_complete && refusal() == 0; }
  /// For a response: whether any of it has come.
  bool has_begun() const noexcept { return parser_->head.status != 0 || !wire_->in.buffered().empty(); }
  /// What is left of a body whose size was declared.
  std::optional<std::uint64_t> left() const noexcept;

  /// Parses what is buffered of the head. True if that was all of it, or enough to refuse it.
  bool parse_head();
  /// Reads until then. Cancelled: it can be called again.
  task<result<>> read_head(time_point deadline);

  /// The parts of the body that are buffered.
  std::string take_buffered();
  /// The next part, which lasts until the link's next read; empty at the end. Cancelled: nothing was read.
  task<result<std::string_view>> read_part(time_point deadline);

 private:
  std::string_view parse_buffered();

  link* wire_;
  std::unique_ptr<parser> parser_;
  std::uint64_t body_read_ = 0;
};

/// Appends those of `fields` that are the application's to set.
void append_fields(buffered_writer& out, const headers& fields);
/// Appends `Content-Length`, or with no size `Transfer-Encoding`.
void append_framing(buffered_writer& out, std::optional<std::uint64_t> size);

/// Writes a streamed body.
class message_writer final : public body_writer {
 public:
  /// Without `later`, each write is sent at once.
  message_writer(link& wire, bool chunked, delayed_flush* later) noexcept
      : wire_(wire), later_(later), chunked_(chunked) {}

  task<> flush() override;
  /// Appends the end of the body. False if a write has failed or was cancelled, so that there must be no end.
  bool finish();
  bool has_failed() const noexcept { return is_broken_; }

 private:
  task<> put(std::string_view bytes) override;
  void check(const result<>& sent);

  link& wire_;
  delayed_flush* later_;
  bool chunked_;
  bool is_broken_ = false;
};

}  // namespace plait::http::internal
