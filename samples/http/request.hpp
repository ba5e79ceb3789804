// One HTTP/1.1 request, as Boost.Beast parses it. Beast's large headers stay behind this one.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace http {

constexpr std::size_t header_limit = 16384;
constexpr std::size_t body_limit = 1 << 20;

struct request {
  std::string method;
  std::string path;
  std::string body;
  bool is_old = false;  // HTTP/1.0
  bool keep_alive = false;
  bool awaits_continue = false;  // the header is complete, and the client holds the body back until told to go on
  bool complete = false;
  std::string_view refusal;  // a status such as "400 Bad Request", if it cannot be served

  bool needs_more() const noexcept { return !complete && refusal.empty(); }
};

class request_parser {
 public:
  request_parser();
  request_parser(const request_parser&) = delete;
  request_parser& operator=(const request_parser&) = delete;
  ~request_parser();

  /// Starts on the next request, which lasts until the next call.
  request& start();

  /// Parses what it can of `bytes`, and says how many it used. Give it the rest again, with more.
  std::size_t feed(std::string_view bytes);

 private:
  struct state;
  std::unique_ptr<state> state_;
};

}  // namespace http
