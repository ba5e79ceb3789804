#include "support/log_capture.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <plait/runtime/log.hpp>

namespace plait::test {
namespace {

std::atomic<log_capture*> innermost_capture{nullptr};

}  // namespace

class log_capture::sink final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  std::vector<std::string> lines() {
    const std::lock_guard lock(mutex_);
    return lines_;
  }

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    const auto level = spdlog::level::to_string_view(message.level);
    lines_.push_back("[" + std::string(level.begin(), level.end()) + "] " +
                     std::string(message.payload.begin(), message.payload.end()));
  }
  void flush_() override {}

  std::vector<std::string> lines_;
};

log_capture::log_capture()
    : logger_(std::make_shared<spdlog::logger>("capture", std::make_shared<sink>())),
      outer_(innermost_capture.exchange(this)) {
  logger_->set_level(spdlog::level::trace);
  set_logger(logger_);
}

log_capture::~log_capture() {
  set_logger(outer_ != nullptr ? outer_->logger_ : nullptr);
  innermost_capture = outer_;
}

std::vector<std::string> log_capture::lines() const { return static_cast<sink&>(*logger_->sinks().front()).lines(); }

std::string log_capture::text() const {
  std::string all;
  for (const std::string& line : lines()) all += line + '\n';
  return all;
}

std::size_t log_capture::count(std::string_view part) const {
  return static_cast<std::size_t>(
      std::ranges::count_if(lines(), [&](const std::string& line) { return line.find(part) != std::string::npos; }));
}

bool log_capture::active() noexcept { return innermost_capture != nullptr; }

}  // namespace plait::test
