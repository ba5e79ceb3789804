// The file of a trace or a profile. Every member throws `std::system_error`, with the path, if it cannot.
#pragma once

#include <unistd.h>

#include "os/descriptors.hpp"

#include <string>
#include <string_view>

namespace plait::detail {

class output_file {
 public:
  /// Creates or empties it. `kind` is for errors: "trace" or "profile". Fails with `device_or_resource_busy`, and
  /// leaves the file as it is, while another of these has it open.
  output_file(std::string_view kind, const std::string& path);
  output_file(const output_file&) = delete;
  output_file& operator=(const output_file&) = delete;
  ~output_file();

  void write(std::string_view bytes) const;

 private:
  [[noreturn]] void fail(int error) const;

  std::string description_;
  owned_fd file_;
  pid_t creator_ = getpid();
};

}  // namespace plait::detail
