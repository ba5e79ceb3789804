#pragma once

#include <string>

namespace plait::detail {

/// Reads a file of /proc or /sys. Empty if it is missing or unreadable. Throws if the cause may pass, as a shortage of
/// descriptors or memory does.
std::string read_kernel_file(const std::string& path);

}  // namespace plait::detail
