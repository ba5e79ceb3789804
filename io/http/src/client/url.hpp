#pragma once

#include <string>
#include <string_view>

namespace plait::http::internal {

/// An http or https URL, in the parts that a request needs.
struct url {
  /// Bytes that a URL cannot have, such as a space, are escaped. Throws `std::system_error(errc::malformed_url)`.
  static url parse(std::string_view text);
  /// Where the `Location` of a response from here leads. Throws likewise.
  url follow(std::string_view location) const;

  /// "host:port", even where the port is the usual one.
  std::string endpoint() const;
  /// The value of `Host`.
  std::string_view authority() const noexcept { return std::string_view(origin).substr(is_secure ? 8 : 7); }
  /// For messages. It leaves out the query, which may hold secrets.
  std::string name() const { return origin + target.substr(0, target.find('?')); }

  bool is_secure = false;
  bool has_port = false;
  std::string origin;  // "https://host", in lower case, with a port unless that is the usual one
  std::string target;  // the path and the query
};

}  // namespace plait::http::internal
