// The real header, but a thread that spins tells the checker so.
#pragma once

#define cpu_relax shipped_cpu_relax  // NOLINT(readability-identifier-naming)
#include "runtime/src/os/cpu.hpp"
#undef cpu_relax

namespace plait::detail {

inline void cpu_relax() noexcept { model::relax(); }

}  // namespace plait::detail
