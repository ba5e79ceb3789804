// The file of a trace or a profile. Every member throws `std::system_error`, with the path, if it cannot.
#pragma once

#include "os/descriptors.hpp"

#include <string>
#include <string_view>

namespace plait::detail {

class output_file {
 public:
  /// Creates or empties it. `kind` is for errors: "trace" or "profile". Fails with `device_or_resource_busy`, and
  /// leaves the file as it is, while another of these has it open.
  output_file(std::string_view kind, const std::string& path);

  void write(std::string_view bytes) const;

 private:
  [[noreturn]] void fail(int error) const;

  std::string description_;
  owned_fd file_;
};

}  // namespace plait::detail
