// The profile that the environment asks for.
#pragma once

#include <string>

namespace plait::detail {

/// As a runtime starts. Only the first of the process can start a profile, and none does if `path` is empty. Throws
/// `std::system_error`.
void profile_as_configured(const std::string& path);

}  // namespace plait::detail
