#pragma once

#include <plait/io/buffered_writer.hpp>

#include "http/request.hpp"

namespace http {

/// Adds the answer to `asked` to what `out` will send.
void respond(const request& asked, plait::buffered_writer& out);

}  // namespace http
