#include "http/request.hpp"

// Older Asio uses std::exchange without including it.
#include <utility>
// Keep first.
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/version.hpp>
#include <optional>

namespace http {
namespace {

namespace beast = boost::beast;
using beast::error_code;
using text = beast::string_view;

constexpr std::string_view bad_request = "400 Bad Request";

/// Keeps the few parts that the server uses, where Beast's own parser would allocate for every field.
class beast_parser final : public beast::http::basic_parser<true> {
 public:
  explicit beast_parser(request& into) : into_(into) {
    header_limit(http::header_limit);
    body_limit(http::body_limit);
    eager(true);
  }

 private:
  void on_request_impl(beast::http::verb /*known*/, text method, text target, int version, error_code&) override {
    into_.method.assign(method.data(), method.size());
    into_.path.assign(target.data(), std::min(target.find('?'), target.size()));
    if (const std::size_t scheme = into_.path.find("://"); scheme != std::string::npos && into_.path[0] != '/') {
      const std::size_t slash = into_.path.find('/', scheme + 3);
      into_.path = slash == std::string::npos ? "/" : into_.path.substr(slash);
    }
    into_.is_old = version < 11;
  }

  void on_field_impl(beast::http::field name, text /*spelling*/, text value, error_code&) override {
    using enum beast::http::field;
    if (name == host) ++hosts_;
    if (name == expect) expects_ = beast::iequals(value, "100-continue");
    if (name == transfer_encoding && !beast::iequals(value, "chunked")) into_.refusal = "501 Not Implemented";
  }

  void on_header_impl(error_code&) override {
    if (hosts_ > 1 || (hosts_ == 0 && !into_.is_old)) into_.refusal = bad_request;
    into_.awaits_continue = expects_ && !into_.is_old;
  }

  std::size_t on_body_impl(text part, error_code&) override {
    into_.body.append(part.data(), part.size());
    return part.size();
  }
  std::size_t on_chunk_body_impl(std::uint64_t /*left*/, text part, error_code& error) override {
    return on_body_impl(part, error);
  }

  void on_response_impl(int, text, int, error_code&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, error_code&) override {}
  void on_chunk_header_impl(std::uint64_t, text, error_code&) override {}
  void on_finish_impl(error_code&) override {}
#if BOOST_BEAST_VERSION >= 359
  void on_trailer_field_impl(beast::http::field, text, text, error_code&) override {}
#endif

  request& into_;
  int hosts_ = 0;
  bool expects_ = false;
};

std::string_view refusal_for(error_code error) {
  if (error == beast::http::error::header_limit) return "431 Request Header Fields Too Large";
  return error == beast::http::error::body_limit ? "413 Content Too Large" : bad_request;
}

}  // namespace

struct request_parser::state {
  request current;
  std::optional<beast_parser> parser;
};

request_parser::request_parser() : state_(std::make_unique<state>()) {}
request_parser::~request_parser() = default;

request& request_parser::start() {
  std::string().swap(state_->current.body);  // assigning would keep its memory
  state_->current = {};
  state_->parser.emplace(state_->current);
  return state_->current;
}

std::size_t request_parser::feed(std::string_view bytes) {
  request& current = state_->current;
  beast_parser& parser = *state_->parser;
  std::size_t used = 0;
  for (error_code error; !error && used < bytes.size() && current.needs_more();) {
    used += parser.put(boost::asio::const_buffer(bytes.data() + used, bytes.size() - used), error);
    if (error && error != beast::http::error::need_more) current.refusal = refusal_for(error);
    current.complete = parser.is_done();
  }
  current.keep_alive = current.complete && current.refusal.empty() && parser.keep_alive();
  return used;
}

}  // namespace http
