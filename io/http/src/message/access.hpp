#pragma once

#include <plait/http/request.hpp>
#include <plait/http/response.hpp>

namespace plait::http::internal {

/// Where a request came from, and what it may take.
struct request_context {
  address peer;
  std::uint64_t body_limit = 0;
  bool is_secure = false;
};

/// The private members of the public classes, for the rest of the library.
struct access {
  static std::string& lines(headers& fields) noexcept { return fields.lines_; }
  static std::string_view lines(const headers& fields) noexcept { return fields.lines_; }
  static bool is_plain(const headers& fields) noexcept { return fields.is_plain_; }
  /// For a field that a parser has checked.
  static void add_received(headers& fields, std::string_view name, std::string_view value) {
    fields.is_plain_ = false;
    fields.append(name, value);
  }

  /// `text`, and then what `rest` gives, if there is one.
  static message_body make_body(std::string text, std::unique_ptr<body_source> rest) noexcept {
    message_body made(std::move(text));
    made.source_ = std::move(rest);
    return made;
  }
  static body_source* source(const message_body& content) noexcept { return content.source_.get(); }
  /// All of a body that has no source.
  static std::string_view held(const message_body& content) noexcept { return content.held(); }
  static std::string take_held(message_body& content) {
    return content.used_ == 0 && content.part_.empty() ? std::move(content.text_) : std::string(content.held());
  }

  static void set_context(request& asked, const request_context& context, std::string_view version) noexcept {
    asked.peer_ = context.peer;
    asked.body_limit_ = context.body_limit;
    asked.is_secure_ = context.is_secure;
    asked.version_ = version;
  }
  static const route*& route_of(request& asked) noexcept { return asked.route_; }
  static std::vector<std::string>& params(request& asked) noexcept { return asked.params_; }

  static void set_body_limit(response& answer, std::uint64_t limit) noexcept { answer.body_limit_ = limit; }
  static void switch_protocols(response& answer) noexcept { answer.status_ = 101; }

  // Templates, so that only their callers need these classes.
  static const auto& table(const auto& routes) noexcept { return *routes.table_; }
  static const auto& incoming(const auto& socket) noexcept { return socket.incoming_; }
  static const auto& outgoing(const auto& socket) noexcept { return socket.outgoing_; }
  static std::uint16_t close_code(const auto& socket) noexcept { return socket.close_code_; }
};

class route_counters;

/// A route, as a request sees it.
struct route {
  std::string name;
  std::vector<std::string> params;
  mutable route_counters* counters = nullptr;  // atomic; null until a request has been counted
};

/// The answer to a refusal: its reason phrase, as text.
response refusal(int status);

/// Lets the body of `answer` fit it to the request, as a file does for a range. It may be repeated.
void prepare(const request& asked, response& answer);

}  // namespace plait::http::internal
