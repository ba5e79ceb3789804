// What users and the kernel write: addresses, settings and cgroup files.
#include <algorithm>
#include <array>
#include <charconv>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "fuzz/targets.hpp"
#include "io/src/address/socket_address.hpp"
#include "runtime/src/config/settings.hpp"
#include "runtime/src/config/sizing.hpp"

namespace plait::fuzz {
namespace {

std::string padded(std::string_view text) { return " \t" + std::string(text) + "\r\n"; }

/// Takes what comes before the next NUL.
std::string_view take_part(std::string_view& text) {
  const std::string_view part = text.substr(0, text.find('\0'));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

/// A variable, the range of its setting, and how a value is written.
struct variable {
  std::string_view name;
  std::uint64_t (*read)(const detail::settings&);
  std::uint64_t most;
  std::string (*write)(std::uint64_t) = [](std::uint64_t value) { return std::to_string(value); };
};

std::string as_milliseconds(std::uint64_t span) {
  return std::to_string(span / 1'000'000) + '.' + std::to_string(1'000'000 + span % 1'000'000).substr(1) + "ms";
}

const std::array<variable, 6> variables{{
    {"PLAIT_PROCS", [](const auto& all) -> std::uint64_t { return all.procs_chosen ? all.procs : 0; }, 1024},
    {"PLAIT_POLLER", [](const auto& all) { return static_cast<std::uint64_t>(all.poller); }, 2,
     [](std::uint64_t kind) -> std::string { return std::array{"auto", "io_uring", "epoll"}.at(kind); }},
    {"PLAIT_STALL", [](const auto& all) -> std::uint64_t { return all.observing.stall_threshold; },
     1'000'000'000'000'000, as_milliseconds},
    {"PLAIT_DUMP_SIGNAL", [](const auto& all) -> std::uint64_t { return all.observing.dump_signal; }, NSIG - 1},
    {"PLAIT_SEED", [](const auto& /*all*/) { return detail::seed_from_environment().value_or(0); }, UINT64_MAX},
    {"PLAIT_TIME_SLICE", [](const auto& all) -> std::uint64_t { return all.time_slice; }, 1'000'000'000'000'000,
     as_milliseconds},
}};

/// Empty if `value` is refused, which must be with an error that names the variable.
std::optional<std::uint64_t> setting_for(const variable& which, std::string_view value) {
  const std::string name(which.name);
  std::string entry = name + '=' + std::string(value);
  ::putenv(entry.data());  // setenv would keep a copy of every value
  std::optional<std::uint64_t> outcome;
  try {
    outcome = which.read(detail::resolve({.procs = name == "PLAIT_PROCS" ? 0 : 1}));
  } catch (const std::system_error& error) {
    require(error.code() == std::errc::invalid_argument && std::string_view(error.what()).starts_with(entry));
  }
  ::unsetenv(name.c_str());
  return outcome;
}

struct cgroup_files {
  std::string_view mounts;
  std::string_view membership;
  std::string_view quota;  // of every cgroup, in either version
  std::string_view period;

  /// Zero for no limit.
  int cpus() const {
    made_up_files = [this](std::string_view path) {
      if (path == "/proc/self/mountinfo") return mounts;
      if (path == "/proc/self/cgroup") return membership;
      return path.ends_with("/cpu.cfs_period_us") ? period : quota;
    };
    const std::optional<int> found = detail::cgroup_quota(std::string(made_up_root)).cpus();
    require(!found || (*found >= 1 && *found <= detail::max_procs));
    return found.value_or(0);
  }
};

}  // namespace

void addresses(std::string_view input) {
  const result<address> parsed = address::parse(input);
  require(address::parse(padded(input)).value_or(address()) == parsed.value_or(address()));
  try {
    const address made(input);
    require(parsed && made == *parsed);
    require(address(made.to_string()) == made && address(made.host(), made.port()) == made);
    require(io_detail::socket_address(made).ip() == made);
  } catch (const std::system_error& error) {
    require(!parsed && error.code() == io_errc::malformed_address);
    require(std::string_view(error.what()).ends_with(error.code().message()) && std::strlen(error.what()) < 1000);
  }

  const auto endpoint = io_detail::parse_endpoint(input);
  if (const auto* name = std::get_if<io_detail::host_name>(&endpoint)) {
    require(!name->host.empty() && name->host.size() < 255);
    require(std::ranges::none_of(name->host, [](unsigned char letter) { return letter <= ' ' || letter == ':'; }));
  }
  if (io_detail::socket_address local; !local.assign_path(input).failed()) require(local.path() == input);
}

/// The first byte chooses the variable.
void settings(std::string_view input) {
  if (input.empty()) return;
  const variable& which = variables[static_cast<unsigned char>(input[0] - '0') % variables.size()];
  input.remove_prefix(1);
  const std::string_view value = take_part(input);
  const std::optional<std::uint64_t> setting = setting_for(which, value);
  std::string shouted = padded(value);
  for (char& letter : shouted) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  require(setting_for(which, shouted) == setting);
  if (setting) require(*setting <= which.most && setting_for(which, which.write(*setting)) == setting);
}

/// The members of `cgroup_files`, with NULs between them.
void cgroups(std::string_view input) {
  const cgroup_files given{take_part(input), take_part(input), take_part(input), take_part(input)};
  const int cpus = given.cpus();

  const std::string more_mounts = "24 1 8:1 / / rw - ext4 /dev/sda1 rw\n" + std::string(given.mounts);
  const std::string more_lines = "7:cpuset,memory:/other\n" + std::string(given.membership);
  require(cgroup_files{more_mounts, more_lines, given.quota, given.period}.cpus() == cpus);

  // However the cgroup is found, its limit is that of a plain tree of one version or the other.
  const int first = cgroup_files{"1 1 0:1 / /c rw - cgroup c rw,cpu\n", "1:cpu:/\n", given.quota, given.period}.cpus();
  const int second = cgroup_files{"1 1 0:1 / /c rw - cgroup2 c rw\n", "0::/\n", given.quota, given.period}.cpus();
  require(cpus == 0 || cpus == first || cpus == second);

  std::uint64_t quota = 0;
  std::uint64_t period = 0;
  std::from_chars(given.quota.begin(), given.quota.end(), quota);
  std::from_chars(given.period.begin(), given.period.end(), period);
  const std::uint64_t rounded_up = period == 0 ? 0 : quota / period + (quota % period != 0 ? 1 : 0);
  require(std::cmp_equal(first, std::min<std::uint64_t>(rounded_up, detail::max_procs)));
}

}  // namespace plait::fuzz
