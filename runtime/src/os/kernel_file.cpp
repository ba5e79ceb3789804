#include "os/kernel_file.hpp"

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

namespace plait::detail {

std::string read_kernel_file(const std::string& path) {
  struct closer {
    void operator()(std::FILE* file) const noexcept { static_cast<void>(std::fclose(file)); }
  };
  const std::unique_ptr<std::FILE, closer> file(std::fopen(path.c_str(), "re"));
  const auto unreadable = [&] {
    if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == EINTR)
      throw std::system_error(errno, std::generic_category(), path);
    return std::string();
  };
  if (!file) return unreadable();
  std::string text;
  std::array<char, 1024> chunk{};
  std::size_t count = 0;
  do {
    count = std::fread(chunk.data(), 1, chunk.size(), file.get());
    if (std::ferror(file.get()) != 0) return unreadable();
    text.append(chunk.data(), count);
  } while (count == chunk.size());
  return text;
}

}  // namespace plait::detail
