#include <plait/runtime/log.hpp>
#include <plait/runtime/log_pattern.hpp>

#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "task/format.hpp"
#include "task/tasks.hpp"

#include <cstdio>

namespace plait {
namespace {

struct logger_choice {
  lowlevel::spin_lock lock;
  std::shared_ptr<spdlog::logger> chosen;
  const std::shared_ptr<spdlog::logger> standard_error =
      std::make_shared<spdlog::logger>("plait", std::make_shared<spdlog::sinks::stderr_sink_mt>());
};

/// Never destroyed: a runtime with static storage may log while the program exits.
logger_choice& loggers() {
  static auto* const choice = new logger_choice;
  return *choice;
}

std::shared_ptr<spdlog::logger> present_logger() {
  logger_choice& choice = loggers();
  const lowlevel::spin_guard guard(choice.lock);
  return choice.chosen ? choice.chosen : choice.standard_error;
}

std::string describe(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& known) {
    return known.what();
  } catch (const cancelled&) {
    return "cancelled";
  } catch (...) {
    return "an exception that is no std::exception";
  }
}

void report_lost_message() noexcept { std::ignore = std::fputs("plait: a message could not be logged\n", stderr); }

class task_local_flag final : public spdlog::custom_flag_formatter {
 public:
  explicit task_local_flag(const task_local<std::string>& source) noexcept : source_(&source) {}

  void format(const spdlog::details::log_msg& /*message*/, const std::tm& /*time*/,
              spdlog::memory_buf_t& line) override {
    const std::string* value = source_->get();
    const std::string text = value != nullptr ? detail::escape_controls(*value) : "-";
    line.append(text.data(), text.data() + text.size());
  }
  std::unique_ptr<custom_flag_formatter> clone() const override { return std::make_unique<task_local_flag>(*source_); }

 private:
  const task_local<std::string>* source_;
};

}  // namespace

std::string detail::escape_controls(std::string_view text) {
  std::string escaped;
  for (const char each : text) {
    if (const auto code = static_cast<unsigned char>(each); code < 0x20 || code == 0x7f) {
      escaped += fmt::format("\\x{:02x}", code);
    } else if (code >= 0x80 && code < 0xa0 && escaped.ends_with('\xc2')) {  // U+0080 to U+009F, which are controls too
      escaped.pop_back();
      escaped += fmt::format("\\x{:02x}", code);
    } else {
      escaped += each;
    }
  }
  return escaped;
}

void set_log_pattern(spdlog::logger& logger, std::string pattern, std::initializer_list<log_field> fields) {
  auto formatter = std::make_unique<spdlog::pattern_formatter>();
  for (const log_field& field : fields) formatter->add_flag<task_local_flag>(field.flag, field.source);
  formatter->set_pattern(std::move(pattern));
  logger.set_formatter(std::move(formatter));
}

void set_logger(std::shared_ptr<spdlog::logger> logger) {
  logger_choice& choice = loggers();
  const lowlevel::spin_guard guard(choice.lock);
  choice.chosen.swap(logger);
}

void lowlevel::log(log_level level, std::string_view message) noexcept {
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  try {
    const std::string line = detail::escape_controls(message);
    present_logger()->log(levels[static_cast<std::size_t>(level)], spdlog::string_view_t(line));
  } catch (...) {
    report_lost_message();
  }
}

void detail::log_lost_exception(task_record* task, const std::exception_ptr& error, std::string_view context) noexcept {
  try {
    std::string who = "a thread";
    if (task != nullptr) {
      const std::string name = name_of(*task);
      who = fmt::format("task {}spawned at {}:{}", name.empty() ? "" : '"' + name + "\" ", task->site.get().file_name(),
                        task->site.get().line());
    }
    lowlevel::log(lowlevel::log_level::error, fmt::format("{} failed ({}): {}", who, context, describe(error)));
  } catch (...) {
    report_lost_message();
  }
}

[[gnu::noinline]] void lowlevel::log_current_exception(std::string_view context) noexcept {
  detail::log_lost_exception(detail::current.task, std::current_exception(), context);
}

}  // namespace plait
