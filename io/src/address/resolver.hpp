#pragma once

#include <plait/io/address.hpp>

namespace plait::io_detail {

/// The address to bind for "host:port". A name is resolved on this thread, and IPv4 is preferred. Throws.
address resolve_for_binding(std::string_view host_and_port);

}  // namespace plait::io_detail
