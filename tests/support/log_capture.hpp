#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace spdlog {
class logger;
}

namespace plait::test {

/// Takes the runtime's messages, of every level, while it lives. Captures nest. Its members work from any thread.
class log_capture {
 public:
  log_capture();
  log_capture(const log_capture&) = delete;
  log_capture& operator=(const log_capture&) = delete;
  ~log_capture();

  /// Each as "[level] message", where the level is debug, info, warning or error.
  std::vector<std::string> lines() const;
  std::string text() const;
  /// The number of lines that contain `part`.
  std::size_t count(std::string_view part = {}) const;

  static bool active() noexcept;

 private:
  class sink;

  // The sink's only owner: ThreadSanitizer cannot see the release of a reference inside spdlog's library.
  std::shared_ptr<spdlog::logger> logger_;
  log_capture* outer_;
};

}  // namespace plait::test
