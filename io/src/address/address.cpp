#include <plait/io/address.hpp>

#include <arpa/inet.h>
#include <net/if.h>
#include <sys/un.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <ostream>

#include "address/socket_address.hpp"
#include "syscall/system.hpp"

namespace plait::io_detail {
namespace {

constexpr const char* bad_port = "the port must be a number from 0 to 65535";
constexpr const char* not_numeric = "the host is not a numeric address";
constexpr std::size_t longest_host = 254;
constexpr std::size_t unix_path_offset = offsetof(sockaddr_un, sun_path);

template <class T>
bool parse_number(std::string_view text, T& value) noexcept {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size();
}

std::string_view without_blanks(std::string_view text) noexcept {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

bool is_bracketed(std::string_view host) noexcept { return host.starts_with('[') && host.ends_with(']'); }

const char* fault_in_name(std::string_view host) noexcept {
  if (host.empty()) return "the host is missing; 0.0.0.0 or [::] stands for every interface";
  if (host.find_first_not_of("0123456789.") == std::string_view::npos) return "the host is not an IPv4 address";
  if (host.size() > longest_host) return "the host name is too long";
  const auto is_foreign = [](unsigned char c) {
    return c < 128 && std::isalnum(c) == 0 && c != '-' && c != '.' && c != '_';
  };
  return std::ranges::any_of(host, is_foreign) ? "the host has a character that no name can have" : nullptr;
}

}  // namespace

std::system_error address_fault::error(std::string_view text) const {
  const std::string shown = text.size() > 300 ? std::string(text.substr(0, 300)) + "..." : std::string(text);
  return io_error(io_errc::malformed_address, "parse", '"' + shown + "\" (" + reason + ')');
}

std::variant<address, host_name, address_fault> parse_endpoint(std::string_view text) {
  text = without_blanks(text);
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || text.ends_with(']')) return address_fault{"expected host:port"};
  const std::string_view host = text.substr(0, colon);
  if (host.find('/') != std::string_view::npos) return address_fault{"expected host:port, not a URL"};
  if (!is_bracketed(host) && host.find(':') != std::string_view::npos)
    return address_fault{"an IPv6 host goes in brackets, as in [::1]:80"};
  std::uint16_t port = 0;
  if (!parse_number(text.substr(colon + 1), port)) return address_fault{bad_port};

  address numeric;
  if (socket_address::parse_host(host, numeric)) return numeric.with_port(port);
  if (is_bracketed(host)) {
    const bool has_zone = host.find('%') != std::string_view::npos;
    return address_fault{has_zone ? "the host is not an IPv6 address, or its zone could not be looked up"
                                  : "the host is not an IPv6 address"};
  }
  if (const char* reason = fault_in_name(host)) return address_fault{reason};
  return host_name{std::string(host), port};
}

bool socket_address::parse_host(std::string_view host, address& parsed) {
  if (is_bracketed(host)) host = host.substr(1, host.size() - 2);
  if (host.size() > longest_host || host.find('\0') != std::string_view::npos) return false;
  parsed.v6_ = host.find(':') != std::string_view::npos;
  if (const std::size_t percent = host.find('%'); parsed.v6_ && percent != std::string_view::npos) {
    const std::string zone(host.substr(percent + 1));
    if (!parse_number(zone, parsed.scope_)) parsed.scope_ = if_nametoindex(zone.c_str());
    if (parsed.scope_ == 0) return false;
    host = host.substr(0, percent);
  }
  return inet_pton(parsed.v6_ ? AF_INET6 : AF_INET, std::string(host).c_str(), parsed.bytes_.data()) == 1;
}

socket_address::socket_address(const address& where) noexcept {  // NOLINT(*-member-init)
  const auto store = [this](const auto& native) { std::memcpy(&storage_, &native, size_ = sizeof native); };
  if (where.v6_) {
    sockaddr_in6 native{.sin6_family = AF_INET6, .sin6_port = htons(where.port_), .sin6_scope_id = where.scope_};
    std::memcpy(&native.sin6_addr, where.bytes_.data(), sizeof native.sin6_addr);
    store(native);
  } else {
    sockaddr_in native{.sin_family = AF_INET, .sin_port = htons(where.port_)};
    std::memcpy(&native.sin_addr, where.bytes_.data(), sizeof native.sin_addr);
    store(native);
  }
}

socket_address::socket_address(const sockaddr* raw, socklen_t size) noexcept  // NOLINT(*-member-init)
    : size_(std::min<socklen_t>(size, sizeof storage_)) {
  std::memcpy(&storage_, raw, size_);
}

address socket_address::ip() const noexcept {
  address where;
  if (family() == AF_INET6) {
    sockaddr_in6 native{};
    std::memcpy(&native, &storage_, sizeof native);
    where.v6_ = true;
    where.port_ = ntohs(native.sin6_port);
    where.scope_ = native.sin6_scope_id;
    std::memcpy(where.bytes_.data(), &native.sin6_addr, sizeof native.sin6_addr);
  } else if (family() == AF_INET) {
    sockaddr_in native{};
    std::memcpy(&native, &storage_, sizeof native);
    where.port_ = ntohs(native.sin_port);
    std::memcpy(where.bytes_.data(), &native.sin_addr, sizeof native.sin_addr);
  }
  return where;
}

io_status socket_address::assign_path(std::string_view path) noexcept {
  sockaddr_un native{.sun_family = AF_UNIX};
  const bool abstract = path.starts_with('@');
  if (path.empty() || (!abstract && path.find('\0') != std::string_view::npos)) return io_errc::malformed_address;
  const std::size_t length = path.size() + (abstract ? 0 : 1);
  if (length > sizeof native.sun_path) return io_status(ENAMETOOLONG);
  std::ranges::copy(path, std::begin(native.sun_path));
  if (abstract) native.sun_path[0] = '\0';
  std::memcpy(&storage_, &native, sizeof native);
  size_ = static_cast<socklen_t>(unix_path_offset + length);
  return {};
}

std::string socket_address::path() const {
  if (family() != AF_UNIX || size_ <= unix_path_offset) return {};
  const std::string_view name(reinterpret_cast<const char*>(&storage_) + unix_path_offset, size_ - unix_path_offset);
  return name[0] == '\0' ? '@' + std::string(name.substr(1)) : std::string(name.substr(0, name.find('\0')));
}

}  // namespace plait::io_detail

namespace plait {

address::address(std::string_view text) {
  const auto parsed = io_detail::parse_endpoint(text);
  if (const auto* fault = std::get_if<io_detail::address_fault>(&parsed)) throw fault->error(text);
  if (!std::holds_alternative<address>(parsed)) throw io_detail::address_fault{io_detail::not_numeric}.error(text);
  *this = std::get<address>(parsed);
}

address::address(std::string_view host, quantity port) : port_(static_cast<std::uint16_t>(port)) {
  if (port != port_) throw io_detail::address_fault{io_detail::bad_port}.error(std::to_string(port));
  if (!io_detail::socket_address::parse_host(io_detail::without_blanks(host), *this))
    throw io_detail::address_fault{io_detail::not_numeric}.error(host);
}

result<address> address::parse(std::string_view text) {
  const auto parsed = io_detail::parse_endpoint(text);
  if (const auto* numeric = std::get_if<address>(&parsed)) return *numeric;
  return make_error_code(io_errc::malformed_address);
}

bool address::is_loopback() const noexcept {
  constexpr std::uint8_t loopback_network = 127;
  if (!v6_) return bytes_[0] == loopback_network;
  in6_addr native{};
  std::memcpy(&native, bytes_.data(), sizeof native);
  return IN6_IS_ADDR_LOOPBACK(&native) || (IN6_IS_ADDR_V4MAPPED(&native) && bytes_[12] == loopback_network);
}

std::string address::host() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(v6_ ? AF_INET6 : AF_INET, bytes_.data(), text.data(), text.size());
  if (scope_ == 0) return text.data();
  std::array<char, IF_NAMESIZE> zone{};
  const bool named = if_indextoname(scope_, zone.data()) != nullptr;
  return std::string(text.data()) + '%' + (named ? zone.data() : std::to_string(scope_));
}

std::string address::to_string() const { return (v6_ ? '[' + host() + ']' : host()) + ':' + std::to_string(port_); }

std::ostream& operator<<(std::ostream& out, const address& where) { return out << where.to_string(); }

}  // namespace plait

std::size_t std::hash<plait::address>::operator()(const plait::address& where) const noexcept {
  const std::string_view host(reinterpret_cast<const char*>(where.bytes_.data()), where.bytes_.size());
  return std::hash<std::string_view>()(host) * 65599 + where.port_;
}
