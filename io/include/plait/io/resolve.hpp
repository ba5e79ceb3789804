#pragma once

#include <plait/io/address.hpp>
#include <plait/runtime/lowlevel/fallible.hpp>

#include <vector>

namespace plait {

/// The addresses of "host:port", at least one, in the order that the system's resolver prefers. The text is copied.
/// Fails with `io_errc::malformed_address`, `host_not_found` or `resolver_failed`.
/// Cancelled: ends at once. The look-up goes on by itself, on a thread that no runtime waits for.
lowlevel::fallible<std::vector<address>> resolve(std::string_view host_and_port);

}  // namespace plait
