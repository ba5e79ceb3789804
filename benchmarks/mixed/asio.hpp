#pragma once

#include <plait/runtime.hpp>

namespace benchmarks {

/// Serves `mixed` with Asio's sockets and handlers on a `plait::asio_context`, for ever.
plait::task<> serve_with_asio_handlers(long port);

}  // namespace benchmarks
