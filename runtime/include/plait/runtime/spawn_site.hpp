#pragma once

#include <plait/runtime/lowlevel/compiler.hpp>

#include <source_location>

namespace plait {

/// Where a task was started. A function that starts one takes `spawn_site site = PLAIT_HERE` as its last parameter.
struct spawn_site {
  constexpr explicit spawn_site(std::source_location location) noexcept : where(location) {}
  std::source_location where;
};

}  // namespace plait

#define PLAIT_HERE ::plait::spawn_site(std::source_location::current())
