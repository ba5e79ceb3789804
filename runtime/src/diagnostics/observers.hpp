// What makes `observation` negative, and so switches the probes on.
#pragma once

namespace plait::detail {

void set_tracing(bool on) noexcept;
void add_stall_watchers(int change) noexcept;

}  // namespace plait::detail
