#include "settings.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <string>
#include <string_view>
#include <system_error>

#include "sizing.hpp"

namespace plait::detail {
namespace {

constexpr int default_max_threads = 10'000;

[[noreturn]] void refuse_setting(const std::string& setting, const std::string& expected) {
  throw std::system_error(std::make_error_code(std::errc::invalid_argument), setting + ": expected " + expected);
}

std::string expected_procs() {
  return "a whole number from 1 to " + std::to_string(max_procs) + ", or 0 for the default";
}

/// An environment variable.
class setting_variable {
 public:
  explicit setting_variable(const char* name) : name_(name) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): unsafe only beside setenv
    if (const char* value = std::getenv(name)) typed_ = value;
  }

  /// The value in lower case, with no blanks around it; empty if it leaves the choice to the runtime.
  std::string word() const {
    constexpr std::string_view blanks = " \t\r\n";
    std::string text = typed_.substr(0, typed_.find_last_not_of(blanks) + 1);
    text.erase(0, text.find_first_not_of(blanks));
    for (char& letter : text) {
      if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
    }
    if (text == "auto" || text == "automatic") text.clear();
    return text;
  }

  [[noreturn]] void refuse(const std::string& expected) const { refuse_setting(name_ + "=" + typed_, expected); }

 private:
  std::string name_;
  std::string typed_;
};

int procs_from_environment() {
  const setting_variable variable("PLAIT_PROCS");
  const std::string word = variable.word();
  if (word.empty()) return 0;
  const char* const end = word.data() + word.size();
  int procs = 0;
  const auto [stop, error] = std::from_chars(word.data() + (word.front() == '+' ? 1 : 0), end, procs);
  if (error != std::errc() || stop != end || procs < 0 || procs > max_procs) variable.refuse(expected_procs());
  return procs;
}

poller_kind checked_poller(poller_kind given) {
  if (given == poller_kind::io_uring || given == poller_kind::epoll) return given;
  if (given != poller_kind::automatic)
    refuse_setting("poller = " + std::to_string(static_cast<int>(given)), "automatic, io_uring or epoll");
  const setting_variable variable("PLAIT_POLLER");
  const std::string word = variable.word();
  if (word.empty()) return poller_kind::automatic;
  if (word == "epoll") return poller_kind::epoll;
  if (word == "io_uring" || word == "io-uring" || word == "iouring") return poller_kind::io_uring;
  variable.refuse("io_uring, epoll or auto");
}

int checked_max_threads(std::int64_t given) {
  if (given < 0) refuse_setting("max_threads = " + std::to_string(given), "a positive number, or 0 for the default");
  if (given == 0) return default_max_threads;
  return static_cast<int>(std::min<std::int64_t>(given, std::numeric_limits<int>::max()));
}

std::string checked_thread_name(const std::string& name) {
  constexpr std::size_t longest = 15;  // the kernel's limit
  if (name.size() > longest) {
    throw std::system_error(std::make_error_code(std::errc::invalid_argument),
                            "thread_name = \"" + name + "\" is longer than 15 bytes");
  }
  return name.empty() ? "plait-worker" : name;
}

}  // namespace

int checked_procs(quantity procs) {
  const std::int64_t given = procs;
  if (given < 0 || given > max_procs) refuse_setting("procs = " + std::to_string(given), expected_procs());
  return static_cast<int>(given);
}

settings resolve(const options& given) {
  int procs = checked_procs(given.procs);
  if (procs == 0) procs = procs_from_environment();
  return {.procs = procs != 0 ? procs : default_procs(),
          .procs_chosen = procs != 0,
          .max_threads = checked_max_threads(given.max_threads),
          .poller = checked_poller(given.poller),
          .preemption = given.preemption,
          .thread_name = checked_thread_name(given.thread_name),
          .on_thread_start = given.on_thread_start,
          .on_thread_stop = given.on_thread_stop};
}

}  // namespace plait::detail
