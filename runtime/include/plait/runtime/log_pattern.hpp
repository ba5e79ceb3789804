#pragma once

#include <plait/runtime/log.hpp>
#include <plait/runtime/task_local.hpp>

#include <initializer_list>
#include <string>

namespace plait {

/// A flag of an spdlog pattern that stands for a task-local value.
struct log_field {
  char flag;
  const task_local<std::string>& source;  ///< must outlive the logger's use
};

/// `logger.set_pattern`, with more flags. Each prints the value that the logging task has, with control characters
/// escaped, or "-". An asynchronous logger formats on a thread of its own, and so finds no values.
void set_log_pattern(spdlog::logger& logger, std::string pattern, std::initializer_list<log_field> fields);

}  // namespace plait
