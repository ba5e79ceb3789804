// Tells plait's source files from its users', so that dumps and plait-trace can name the user's line.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace plait::detail {

/// Its templates would only repeat the line that calls them.
inline bool is_own_header(std::string_view file) noexcept {
  return file.find("include/plait/") != std::string_view::npos;
}

/// What the names of plait's source files begin with, in this build.
constexpr std::string_view own_root() noexcept {
  constexpr std::string_view file = __FILE__;
  constexpr std::size_t at = file.rfind("runtime/src/");
  return file.substr(0, at == std::string_view::npos ? 0 : at);
}

/// A header, or a source file under `root`.
inline bool is_own_file(std::string_view file, std::string_view root = own_root()) noexcept {
  constexpr std::array<std::string_view, 3> libraries{"runtime/", "sync/", "io/"};
  if (is_own_header(file)) return true;
  if (!file.starts_with(root)) return false;
  file.remove_prefix(root.size());
  return file.find("/src/") != std::string_view::npos &&
         std::ranges::any_of(libraries, [file](std::string_view each) { return file.starts_with(each); });
}

}  // namespace plait::detail
