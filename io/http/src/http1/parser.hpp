#pragma once

#include <plait/http/headers.hpp>
#include <plait/runtime/lowlevel/frame_allocated.hpp>

#include <memory>
#include <optional>

namespace plait::http::internal {

/// The first line and the fields of an HTTP/1 message.
struct message_head {
  std::string method;
  std::string target;  // in origin form, or "*"
  headers fields;
  std::optional<std::uint64_t> length;  // of the body, if declared
  int status = 0;
  bool is_old = false;  // HTTP/1.0
  bool keep_alive = false;
  bool expects_continue = false;
};

/// Parses one message with Beast, and adds the rules of RFC 9112 that Beast leaves to its users.
class parser : public lowlevel::frame_allocated {
 public:
  struct step {
    std::size_t used = 0;
    std::string_view body;  // within the input
  };

  static std::unique_ptr<parser> for_request(std::size_t header_limit);
  static std::unique_ptr<parser> for_response(std::size_t header_limit, bool to_head_request);

  parser() noexcept = default;
  parser(const parser&) = delete;
  parser& operator=(const parser&) = delete;
  virtual ~parser() = default;

  /// Parses up to the end of the head, or of the next part of the body. What it does not use must come again.
  virtual step feed(std::string_view input) = 0;
  /// Says that the stream has ended, which completes a response that has no other framing.
  virtual void feed_end() = 0;

  message_head head;
  /// The status that refuses a message which cannot be accepted; else zero.
  int refusal = 0;
  bool has_head = false;
  bool is_complete = false;
};

}  // namespace plait::http::internal
