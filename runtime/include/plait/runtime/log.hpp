#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

namespace spdlog {
class logger;
}

namespace plait {

/// Sends the messages of every runtime to `logger`; with null, the default, to standard error. Nothing is logged while
/// all is well, but for one line under a seccomp filter.
void set_logger(std::shared_ptr<spdlog::logger> logger);

namespace lowlevel {

enum class log_level : std::uint8_t { debug, info, warning, error };

/// Logs one line. Control characters in `message` are escaped.
void log(log_level level, std::string_view message) noexcept;

/// Logs the exception being handled as one that nobody will receive, with the running task's name and spawn site.
void log_current_exception(std::string_view context) noexcept;

}  // namespace lowlevel
}  // namespace plait
