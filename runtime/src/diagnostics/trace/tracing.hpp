// The trace that the environment asks for.
#pragma once

#include "config/settings.hpp"

namespace plait::detail {

/// As a runtime starts. Only the first of the process can start a trace. Throws `std::system_error`.
void trace_as_configured(const observation_settings& chosen);

/// As a runtime ends, and on the dump signal: brings the file up to date. It logs a failure.
void update_configured_trace() noexcept;

}  // namespace plait::detail
