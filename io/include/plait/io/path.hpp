#pragma once

#include <plait/runtime/lowlevel/compiler.hpp>

#include <concepts>
#include <string>
#include <string_view>

namespace plait {

/// The name of a file: a string, a string view, or a `std::filesystem::path`. It holds a copy.
class file_path {
 public:
  // NOLINTBEGIN(*-explicit-*)
  template <std::convertible_to<std::string_view> Text>
  file_path(const Text& text) : text_(std::string_view(text)) {}  // NOLINT(*-array-to-pointer-decay)
  template <class Path>
    requires requires(const Path& path) { std::string(path.native()); }
  file_path(const Path& path) : text_(path.native()) {}
  // NOLINTEND(*-explicit-*)

  const std::string& text() const noexcept { return text_; }

 private:
  std::string text_;
};

}  // namespace plait
