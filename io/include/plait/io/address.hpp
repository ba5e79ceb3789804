#pragma once

#include <plait/runtime/errors.hpp>
#include <plait/runtime/options.hpp>

#include <array>
#include <compare>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>

namespace plait {
namespace io_detail {
class socket_address;
}

/// An IPv4 or IPv6 address with a port. By default, 0.0.0.0:0.
class address {
 public:
  constexpr address() noexcept = default;
  /// From "127.0.0.1:80", "[::1]:80" or "[fe80::1%eth0]:80". Throws `std::system_error(io_errc::malformed_address)`,
  /// which says what is wrong. Names are for `resolve`.
  explicit address(std::string_view text);
  /// From a numeric host, with or without brackets, and a port. Throws likewise.
  address(std::string_view host, quantity port);

  /// As the constructor, with nothing thrown.
  static result<address> parse(std::string_view text);

  bool is_v4() const noexcept { return !v6_; }
  bool is_v6() const noexcept { return v6_; }
  bool is_loopback() const noexcept;
  std::uint16_t port() const noexcept { return port_; }
  address with_port(std::uint16_t port) const noexcept {
    address changed = *this;
    changed.port_ = port;
    return changed;
  }

  /// The host alone, without brackets.
  std::string host() const;
  /// What the constructor takes.
  std::string to_string() const;

  friend auto operator<=>(const address&, const address&) = default;
  friend std::ostream& operator<<(std::ostream& out, const address& where);

 private:
  friend class io_detail::socket_address;
  friend struct std::hash<address>;

  bool v6_ = false;
  std::array<std::uint8_t, 16> bytes_{};  // in network order; IPv4 uses the first four
  std::uint16_t port_ = 0;
  std::uint32_t scope_ = 0;
};

}  // namespace plait

template <>
struct std::hash<plait::address> {
  std::size_t operator()(const plait::address& where) const noexcept;
};
