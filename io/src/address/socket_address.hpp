// Between text, `address`, and the kernel's `sockaddr`.
#pragma once

#include <plait/io/address.hpp>
#include <plait/io/errors.hpp>

#include <sys/socket.h>

#include <variant>

namespace plait::io_detail {

class socket_address {
 public:
  /// Room for the kernel to fill.
  socket_address() noexcept { storage_.ss_family = AF_UNSPEC; }  // NOLINT(*-member-init)
  explicit socket_address(const address& where) noexcept;
  socket_address(const sockaddr* raw, socklen_t size) noexcept;

  /// Becomes the address of a Unix socket: a path, or "@name" in the abstract namespace.
  io_status assign_path(std::string_view path) noexcept;
  /// Becomes a numeric host, without brackets. False if `host` is none.
  static bool parse_host(std::string_view host, address& parsed);

  sockaddr* raw() noexcept { return reinterpret_cast<sockaddr*>(&storage_); }
  const sockaddr* raw() const noexcept { return reinterpret_cast<const sockaddr*>(&storage_); }
  socklen_t size() const noexcept { return size_; }
  socklen_t* size_to_fill() noexcept { return &size_; }
  int family() const noexcept { return storage_.ss_family; }

  /// 0.0.0.0:0 unless the family is IPv4 or IPv6.
  address ip() const noexcept;
  /// Empty unless it is that of a Unix socket with a name.
  std::string path() const;

 private:
  sockaddr_storage storage_;
  socklen_t size_ = sizeof(sockaddr_storage);
};

struct host_name {
  std::string host;
  std::uint16_t port;
};

/// What is wrong with an address's text.
struct address_fault {
  std::system_error error(std::string_view text) const;
  const char* reason;
};

/// Reads "host:port".
std::variant<address, host_name, address_fault> parse_endpoint(std::string_view text);

}  // namespace plait::io_detail
