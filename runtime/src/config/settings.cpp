#include "config/settings.hpp"

#include <plait/runtime/clock.hpp>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <clocale>
#include <csignal>
#include <cstdlib>
#include <string>
#include <string_view>
#include <system_error>

#include "config/sizing.hpp"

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
    // A set-user-ID program ignores them all, or PLAIT_TRACE would let its caller overwrite any file.
    if (const char* value = secure_getenv(name)) typed_ = value;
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

  const std::string& as_typed() const noexcept { return typed_; }

  [[noreturn]] void refuse(const std::string& expected) const { refuse_setting(name_ + "=" + typed_, expected); }

 private:
  std::string name_;
  std::string typed_;
};

std::optional<std::uint64_t> parse_number(std::string_view word) {
  if (word.starts_with('+')) word.remove_prefix(1);
  std::uint64_t number = 0;
  const auto [stop, error] = std::from_chars(word.begin(), word.end(), number);
  return error == std::errc() && stop == word.end() ? std::optional(number) : std::nullopt;
}

int procs_from_environment() {
  const setting_variable variable("PLAIT_PROCS");
  const std::string word = variable.word();
  if (word.empty()) return 0;
  const std::optional<std::uint64_t> procs = parse_number(word);
  if (!procs || *procs > max_procs) variable.refuse(expected_procs());
  return static_cast<int>(*procs);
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

/// Milliseconds, unless a unit follows.
nanos duration_from_environment(const char* name) {
  const setting_variable variable(name);
  const std::string word = variable.word();
  if (word.empty() || word == "off") return 0;
  // libc++ 19 has no from_chars for a double, and strtod would follow the program's locale.
  static const locale_t plain = ::newlocale(LC_ALL_MASK, "C", nullptr);
  char* stop = nullptr;
  errno = 0;
  double count = ::strtod_l(word.c_str(), &stop, plain);
  const bool is_number = stop != word.c_str() && errno == 0 && word.find('x') == std::string::npos;
  while (*stop == ' ') ++stop;
  const std::string_view unit(stop);
  const bool in_microseconds = unit == "us" || unit == "µs";
  if (unit == "s") count *= 1000;
  if (in_microseconds) count /= 1000;
  const bool in_range = count == 0 || (count >= 0.1 && count <= 1e9);
  const bool known_unit = unit.empty() || unit == "ms" || unit == "s" || in_microseconds;
  if (!is_number || !in_range || !known_unit) {
    variable.refuse("milliseconds from 0.1 to 1000000000, such as 500, 400us, 500ms or 2s, or 0 for the default");
  }
  return static_cast<nanos>(count * millisecond);
}

nanos checked_stall_threshold(std::chrono::duration<double> given) {
  if (!(given.count() >= 0))
    refuse_setting("stall_threshold = " + std::to_string(given.count()) + " s", "a positive time, or 0");
  if (given.count() == 0) return duration_from_environment("PLAIT_STALL");
  return lowlevel::clamp_span(given).count();
}

nanos checked_time_slice(std::chrono::duration<double> given) {
  constexpr std::chrono::duration<double> shortest(100e-6);
  constexpr std::chrono::duration<double> longest(1e6);
  if (given.count() == 0) {
    if (const setting_variable variable("PLAIT_TIME_SLICE"); variable.word() == "off")
      variable.refuse("a time, such as 500us; `options::preemption` switches preemption off");
    const nanos set = duration_from_environment("PLAIT_TIME_SLICE");
    return set != 0 ? set : tuning::default_time_slice;
  }
  if (!(given >= shortest && given <= longest))
    refuse_setting("time_slice = " + std::to_string(given.count()) + " s", "100 us to 1000000 s, or 0 for the default");
  return lowlevel::clamp_span(given).count();
}

int checked_dump_signal(int given) {
  constexpr std::array<std::pair<int, std::string_view>, 6> known{
      {{SIGUSR1, "usr1"}, {SIGUSR2, "usr2"}, {SIGQUIT, "quit"}, {SIGHUP, "hup"}, {SIGINT, "int"}, {SIGWINCH, "winch"}}};
  const setting_variable variable("PLAIT_DUMP_SIGNAL");
  const std::string word = given != 0 ? std::to_string(given) : variable.word();
  if (word.empty() || word == "0" || word == "off") return 0;
  for (const auto& [number, name] : known) {
    if (word == name || word == "sig" + std::string(name) || word == std::to_string(number)) return number;
  }
  for (int number = SIGRTMIN; number <= SIGRTMAX; ++number) {
    if (word == std::to_string(number)) return number;
  }
  const std::string expected = "SIGUSR1, SIGUSR2, SIGQUIT, SIGHUP, SIGINT, SIGWINCH or a real-time signal's number";
  if (given != 0) refuse_setting("dump_signal = " + word, expected);
  variable.refuse(expected);
}

observation_settings checked_observation(const options& given) {
  return {.trace_path = setting_variable("PLAIT_TRACE").as_typed(),
          .trace_window = duration_from_environment("PLAIT_TRACE_WINDOW"),
          .profile_path = setting_variable("PLAIT_PROFILE").as_typed(),
          .report_interval = duration_from_environment("PLAIT_SCHEDTRACE"),
          .stall_threshold = checked_stall_threshold(given.stall_threshold),
          .dump_signal = checked_dump_signal(given.dump_signal)};
}

}  // namespace

int checked_procs(quantity procs) {
  const std::int64_t given = procs;
  if (given < 0 || given > max_procs) refuse_setting("procs = " + std::to_string(given), expected_procs());
  return static_cast<int>(given);
}

std::optional<std::uint64_t> seed_from_environment() {
  const setting_variable variable("PLAIT_SEED");
  const std::string word = variable.word();
  const std::optional<std::uint64_t> seed = parse_number(word);
  if (!word.empty() && !seed) variable.refuse("a whole number that fits 64 bits");
  return seed;
}

settings resolve(const options& given) {
  int procs = checked_procs(given.procs);
  if (procs == 0) procs = procs_from_environment();
  return {.procs = procs != 0 ? procs : default_procs(),
          .procs_chosen = procs != 0,
          .max_threads = checked_max_threads(given.max_threads),
          .poller = checked_poller(given.poller),
          .preemption = given.preemption,
          .time_slice = checked_time_slice(given.time_slice),
          .thread_name = checked_thread_name(given.thread_name),
          .on_thread_start = given.on_thread_start,
          .on_thread_stop = given.on_thread_stop,
          .observing = checked_observation(given)};
}

}  // namespace plait::detail
