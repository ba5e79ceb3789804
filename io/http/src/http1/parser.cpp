#include "http1/parser.hpp"

// Older Asio uses std::exchange without including it.
#include <utility>
// Keep first.
#include <algorithm>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/version.hpp>

#include "message/access.hpp"
#include "message/text.hpp"

namespace plait::http::internal {
namespace {

namespace beast = boost::beast;
using beast::error_code;
using beast_text = beast::string_view;

std::string_view view_of(beast_text text) noexcept { return {text.data(), text.size()}; }

/// Whether a request's first line ends in a version that is well formed, and so merely unknown.
bool names_a_version(std::string_view input) noexcept {
  const std::string_view line = input.substr(0, input.find('\r'));
  const std::string_view version = line.substr(line.rfind(' ') + 1);
  return version.size() == 8 && version.starts_with("HTTP/") && is_digit(version[5]) && version[6] == '.' &&
         is_digit(version[7]) && version[5] != '1';
}

/// Turns a target in absolute form into a path and a `Host`. False if it is in no form that a server takes.
bool reduce_target(message_head& head) {
  std::string& target = head.target;
  if (target.find('#') != std::string::npos) return false;
  if (target.starts_with('/')) return true;
  if (target == "*") return head.method == "OPTIONS";
  const std::size_t scheme_end = target.find("://");
  const std::string_view scheme = std::string_view(target).substr(0, scheme_end);
  if (scheme_end == std::string::npos || !(same_word(scheme, "http") || same_word(scheme, "https"))) return false;
  std::string_view authority = std::string_view(target).substr(scheme_end + 3);
  authority = authority.substr(0, authority.find_first_of("/?"));
  if (!is_authority(authority)) return false;
  head.fields.set("Host", authority);
  target.erase(0, scheme_end + 3 + authority.size());
  if (!target.starts_with('/')) target.insert(0, 1, '/');
  return true;
}

template <bool IsRequest>
class beast_parser final : public parser, beast::http::basic_parser<IsRequest> {
 public:
  beast_parser(std::size_t limit, bool skip_body) : limit_(limit) {
    this->header_limit(static_cast<std::uint32_t>(limit));
    this->body_limit(UINT64_MAX);
    this->skip(skip_body);
  }

  step feed(std::string_view input) override {
    const bool had_head = has_head;
    input_ = input;
    part_ = {};
    std::size_t used = 0;
    while (used < input.size() && part_.empty() && has_head == had_head && !is_complete && refusal == 0) {
      // Beast applies its limit to each call, and not to the lines of a chunked body. So it is shown no more.
      const std::size_t allowed = in_body_ ? SIZE_MAX : limit_ - (has_head ? 0 : head_size_);
      const std::size_t shown = std::min(input.size() - used, allowed);
      // No chunk that starts so is whole, and Beast 1.81 asserts if it is shown an unfinished last one twice.
      if (has_head && !in_body_ && shown < 5 && input[used] == '0') break;
      error_code error;
      const std::size_t taken = this->put(boost::asio::const_buffer(input.data() + used, shown), error);
      used += taken;
      head_size_ += taken;
      is_complete = this->is_done();
      if (error == beast::http::error::need_more) {
        if (shown == allowed) refuse(status_for(beast::http::error::header_limit));
        break;
      }
      if (error) refuse(status_for(error));
    }
    return {used, part_};
  }

  void feed_end() override {
    if (!has_head || is_complete) return;
    error_code error;
    this->put_eof(error);
    is_complete = this->is_done();
  }

 private:
  void refuse(int status) noexcept {
    if (refusal == 0) refusal = status;
  }

  int status_for(error_code error) const noexcept {
    if (has_head) return 400;
    if (error == beast::http::error::header_limit) return head.method.empty() ? 414 : 431;
    return error == beast::http::error::bad_version && names_a_version(input_) ? 505 : 400;
  }

  void start(int version) {
    head.is_old = version < 11;
    access::lines(head.fields).reserve(std::min<std::size_t>(input_.size(), 1000));
  }

  void on_request_impl(beast::http::verb /*known*/, beast_text method, beast_text target, int version,
                       error_code& /*error*/) override {
    head.method = view_of(method);
    head.target = view_of(target);
    start(version);
  }

  void on_response_impl(int status, beast_text /*reason*/, int version, error_code& /*error*/) override {
    head.status = status;
    if (status < 100) refuse(400);
    start(version);
  }

  /// Whether a value goes on over several lines. Beast joins those in a buffer of its own.
  bool is_folded(std::string_view name, std::string_view value) const noexcept {
    const std::less<> before;
    if (before(value.data(), name.data()) || before(input_.data() + input_.size(), value.data())) return true;
    const auto start = static_cast<std::size_t>(name.data() - input_.data());
    return input_.substr(start, static_cast<std::size_t>(value.data() - name.data())).find('\n') !=
           std::string_view::npos;
  }

  void on_field_impl(beast::http::field known, beast_text spelling, beast_text text, error_code& /*error*/) override {
    using enum beast::http::field;
    const std::string_view name = view_of(spelling);
    const std::string_view value = view_of(text);
    if (IsRequest && is_folded(name, value)) refuse(400);
    if (has_head) return;  // a trailer
    access::add_received(head.fields, name, value);
    if (known == transfer_encoding) {
      ++codings_;
      is_chunked_alone_ = same_word(value, "chunked");
    } else if (IsRequest && known == host) {
      if (std::exchange(has_host_, true) || !(value.empty() || is_authority(value))) refuse(400);
    } else if (IsRequest && known == expect && !head.is_old) {
      head.expects_continue = true;
      if (!same_word(value, "100-continue")) refuse(417);
    }
  }

  void on_header_impl(error_code& /*error*/) override {
    has_head = true;
    head.keep_alive = this->keep_alive();
    if (const auto declared = this->content_length()) head.length = *declared;
    in_body_ = !this->chunked();
    if (codings_ != 0 && (head.is_old || head.length || !this->chunked())) refuse(400);
    if (codings_ > 1 || (codings_ == 1 && !is_chunked_alone_)) refuse(501);
    if constexpr (IsRequest) {
      if (head.method == "CONNECT") refuse(501);
      if ((!has_host_ && !head.is_old) || !reduce_target(head)) refuse(400);
    }
  }

  void on_chunk_header_impl(std::uint64_t size, beast_text extensions, error_code& /*error*/) override {
    // A proxy that ends the line at a bare LF would see other chunks than these.
    if (std::ranges::any_of(view_of(extensions), [](char c) { return is_control(c) && c != '\t'; })) refuse(400);
    in_body_ = size != 0;
  }

  std::size_t on_body_impl(beast_text part, error_code& /*error*/) override {
    part_ = view_of(part);
    return part.size();
  }

  std::size_t on_chunk_body_impl(std::uint64_t left, beast_text part, error_code& error) override {
    in_body_ = left != part.size();
    return on_body_impl(part, error);
  }

  void on_body_init_impl(const boost::optional<std::uint64_t>& /*size*/, error_code& /*error*/) override {}
  void on_finish_impl(error_code& /*error*/) override {}
#if BOOST_BEAST_VERSION >= 359
  void on_trailer_field_impl(beast::http::field known, beast_text name, beast_text value, error_code& error) override {
    on_field_impl(known, name, value, error);
  }
#endif

  std::size_t limit_;
  std::size_t head_size_ = 0;
  std::string_view input_;
  std::string_view part_;
  int codings_ = 0;  // fields named Transfer-Encoding
  bool is_chunked_alone_ = false;
  bool has_host_ = false;
  bool in_body_ = false;  // the next bytes are the body's own, and not lines around it
};

}  // namespace

std::unique_ptr<parser> parser::for_request(std::size_t header_limit) {
  return std::make_unique<beast_parser<true>>(header_limit, false);
}

std::unique_ptr<parser> parser::for_response(std::size_t header_limit, bool to_head_request) {
  return std::make_unique<beast_parser<false>>(header_limit, to_head_request);
}

}  // namespace plait::http::internal
