#include <plait/http/errors.hpp>

#include "message/text.hpp"

namespace plait::http {
namespace {

struct explanation {
  const char* message;
  std::errc condition;
};

explanation explain(int code) noexcept {
  static constexpr std::array<explanation, 8> all{{
      {"Malformed URL", std::errc::invalid_argument},
      {"Malformed HTTP message, or too large a header", std::errc::protocol_error},
      {"The body is too large", std::errc::message_size},
      {"Too many redirects", std::errc::too_many_links},
      {"The connection ended before the message", std::errc::connection_aborted},
      {"The peer reset the stream", std::errc::connection_aborted},
      {"The peer refused the stream", std::errc::connection_refused},
      {"The body is not valid gzip", std::errc::bad_message},
  }};
  const auto index = static_cast<std::size_t>(code) - 1;
  return index < all.size() ? all[index] : explanation{"Unknown HTTP error", std::errc::io_error};
}

class exchange_errors final : public std::error_category {
 public:
  const char* name() const noexcept override { return "plait.http"; }
  std::string message(int code) const override { return explain(code).message; }
  std::error_condition default_error_condition(int code) const noexcept override { return explain(code).condition; }
};

class statuses final : public std::error_category {
 public:
  const char* name() const noexcept override { return "plait.http.status"; }
  std::string message(int code) const override { return std::to_string(code) + ' ' + std::string(reason_phrase(code)); }
};

/// Never destroyed, since the tasks of a runtime with static storage may outlast it.
template <class Category>
const Category& instance() noexcept {
  alignas(Category) static std::array<std::byte, sizeof(Category)> storage;
  static const Category* const made = ::new (storage.data()) Category;
  return *made;
}

}  // namespace

const std::error_category& error_category() noexcept { return instance<exchange_errors>(); }

status_error::status_error(int status, const std::string& text)
    : std::system_error(status, instance<statuses>(), text), text_(text) {
  if (status < 400 || status > 599)
    internal::throw_invalid("a status_error needs a status from 400 to 599, not " + std::to_string(status));
}

std::string_view reason_phrase(int status) noexcept {
  // clang-format off
  switch (status) {
    case 100: return "Continue";
    case 101: return "Switching Protocols";
    case 200: return "OK";
    case 201: return "Created";
    case 202: return "Accepted";
    case 203: return "Non-Authoritative Information";
    case 204: return "No Content";
    case 205: return "Reset Content";
    case 206: return "Partial Content";
    case 300: return "Multiple Choices";
    case 301: return "Moved Permanently";
    case 302: return "Found";
    case 303: return "See Other";
    case 304: return "Not Modified";
    case 307: return "Temporary Redirect";
    case 308: return "Permanent Redirect";
    case 400: return "Bad Request";
    case 401: return "Unauthorized";
    case 402: return "Payment Required";
    case 403: return "Forbidden";
    case 404: return "Not Found";
    case 405: return "Method Not Allowed";
    case 406: return "Not Acceptable";
    case 407: return "Proxy Authentication Required";
    case 408: return "Request Timeout";
    case 409: return "Conflict";
    case 410: return "Gone";
    case 411: return "Length Required";
    case 412: return "Precondition Failed";
    case 413: return "Content Too Large";
    case 414: return "URI Too Long";
    case 415: return "Unsupported Media Type";
    case 416: return "Range Not Satisfiable";
    case 417: return "Expectation Failed";
    case 421: return "Misdirected Request";
    case 422: return "Unprocessable Content";
    case 426: return "Upgrade Required";
    case 428: return "Precondition Required";
    case 429: return "Too Many Requests";
    case 431: return "Request Header Fields Too Large";
    case 451: return "Unavailable For Legal Reasons";
    case 500: return "Internal Server Error";
    case 501: return "Not Implemented";
    case 502: return "Bad Gateway";
    case 503: return "Service Unavailable";
    case 504: return "Gateway Timeout";
    case 505: return "HTTP Version Not Supported";
    default: return "";
  }
  // clang-format on
}

}  // namespace plait::http
