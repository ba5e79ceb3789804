#include "client/url.hpp"

#include <plait/http/errors.hpp>

#include <uriparser/Uri.h>

#include <algorithm>

#include "message/text.hpp"

namespace plait::http::internal {
namespace {

[[noreturn]] void refuse(std::string_view text, const char* fault) {
  // What comes before an @ may be a password, and a query may hold a key.
  text = text.substr(0, text.find('?'));
  text = text.substr(text.rfind('@') + 1, 200);
  throw std::system_error(errc::malformed_url, "the URL \"" + std::string(text) + "\" " + fault);
}

/// Escapes what browsers do, and RFC 3986 has no place for.
std::string escape_strays(std::string_view text) {
  const std::size_t slashes = text.find("//");
  const bool has_authority = slashes != std::string_view::npos && slashes == text.find_first_of("/?#");
  const std::size_t path_start = has_authority ? text.find_first_of("/?#", slashes + 2) : 0;
  std::string escaped;
  escaped.reserve(text.size());
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (is_control(c)) refuse(text.substr(0, at), "goes on with a control character");
    const bool is_stray = !is_alphanumeric(c) && (static_cast<unsigned char>(c) >= 0x80 ||
                                                  std::string_view(" \"<>[\\]^`{|}").find(c) != std::string_view::npos);
    if (is_stray && at >= path_start) {
      append_escaped(escaped, c);
    } else {
      escaped.push_back(c);
    }
  }
  return escaped;
}

std::string_view view_of(const UriTextRangeA& range) noexcept { return {range.first, range.afterLast}; }

/// Owns what uriparser has allocated. Its text is views of what was parsed.
class reference {
 public:
  explicit reference(const std::string& text) {
    check(uriParseSingleUriExA(&parts, text.data(), text.data() + text.size(), nullptr), text);
  }
  reference(const reference& relative, const reference& base) {
    check(uriAddBaseUriA(&parts, &relative.parts, &base.parts), {});
  }
  reference(const reference&) = delete;
  reference& operator=(const reference&) = delete;
  ~reference() { uriFreeUriMembersA(&parts); }

  UriUriA parts{};

 private:
  static void check(int returned, std::string_view text) {
    if (returned == URI_ERROR_MALLOC) throw std::bad_alloc();
    if (returned != URI_SUCCESS) refuse(text, "breaks the syntax of RFC 3986");
  }
};

url assemble(const UriUriA& parts, std::string_view text) {
  url made;
  made.is_secure = same_word(view_of(parts.scheme), "https");
  if (!made.is_secure && !same_word(view_of(parts.scheme), "http")) refuse(text, "must start with http:// or https://");
  if (parts.userInfo.first != nullptr) refuse(text, "has a user's name: send an Authorization header instead");
  const std::string_view host = view_of(parts.hostText);
  if (host.empty() || host.find('%') != std::string_view::npos || parts.hostData.ipFuture.first != nullptr)
    refuse(text, "has no host, or one that is not ASCII");
  const std::uint64_t usual_port = made.is_secure ? 443 : 80;
  const std::uint64_t port = parse_number(view_of(parts.portText)).value_or(usual_port);
  if (port == 0 || port > UINT16_MAX) refuse(text, "has a port that is not from 1 to 65535");

  const bool is_v6 = parts.hostData.ip6 != nullptr;
  made.origin.reserve(host.size() + 16);
  made.origin.append(made.is_secure ? "https://" : "http://").append(is_v6 ? "[" : "");
  for (const char c : host) made.origin.push_back(to_lower(c));
  if (is_v6) made.origin.push_back(']');
  made.has_port = port != usual_port;
  if (made.has_port) made.origin.append(":").append(digits(port).view());

  for (const UriPathSegmentA* segment = parts.pathHead; segment != nullptr; segment = segment->next)
    made.target.append("/").append(view_of(segment->text));
  if (made.target.empty()) made.target.push_back('/');
  if (parts.query.first != nullptr) made.target.append("?").append(view_of(parts.query));
  return made;
}

}  // namespace

url url::parse(std::string_view text) {
  const std::string escaped = escape_strays(text);
  return assemble(reference(escaped).parts, text);
}

url url::follow(std::string_view location) const {
  const std::string here = origin + target;
  const std::string escaped = escape_strays(location);
  return assemble(reference(reference(escaped), reference(here)).parts, location);
}

std::string url::endpoint() const {
  const char* const usual_port = is_secure ? ":443" : ":80";
  return std::string(authority()) + (has_port ? "" : usual_port);
}

}  // namespace plait::http::internal
