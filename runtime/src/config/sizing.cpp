#include "config/sizing.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <cstdint>
#include <memory>
#include <string_view>
#include <system_error>
#include <utility>

#include "config/settings.hpp"
#include "os/affinity.hpp"
#include "os/kernel_file.hpp"

namespace plait::detail {
namespace {

/// Removes the first field of `text`, with its separator, and gives it.
std::string_view take_field(std::string_view& text, char separator) noexcept {
  const std::string_view field = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(field.size() + 1, text.size()));
  return field;
}

bool lists_cpu_controller(std::string_view names) noexcept {
  while (!names.empty()) {
    if (take_field(names, ',') == "cpu") return true;
  }
  return false;
}

/// mountinfo writes a blank or a backslash in a path as three octal digits after a backslash.
std::string unescape_mount_path(std::string_view text) {
  std::string path(take_field(text, '\\'));
  while (text.size() >= 3) {
    unsigned code = 0;
    for (const char digit : text.substr(0, 3)) code = (code * 8) + static_cast<unsigned>(digit - '0');
    path += static_cast<char>(code);
    text.remove_prefix(3);
    path += take_field(text, '\\');
  }
  return path;
}

/// Zero unless `text` starts with a number. "No limit" is spelt "max" in version 2 and "-1" in version 1.
std::uint64_t leading_number(std::string_view text) noexcept {
  std::uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

std::optional<int> quota_of_cgroup(const std::string& folder, bool unified) {
  const std::string text = read_kernel_file(folder + (unified ? "/cpu.max" : "/cpu.cfs_quota_us"));
  std::string_view rest = text;
  const std::uint64_t quota = leading_number(take_field(rest, ' '));
  if (quota == 0) return std::nullopt;
  const std::uint64_t period =
      unified ? leading_number(rest) : leading_number(read_kernel_file(folder + "/cpu.cfs_period_us"));
  if (period == 0) return std::nullopt;
  return static_cast<int>(std::min<std::uint64_t>(((quota - 1) / period) + 1, max_procs));
}

/// The rest of `path` after `subtree`: empty, or starting with a slash. Nothing if it lies outside.
std::optional<std::string_view> cgroup_below(std::string_view subtree, std::string_view path) noexcept {
  if (subtree.ends_with('/')) subtree.remove_suffix(1);
  if (path.ends_with('/')) path.remove_suffix(1);
  if (!path.starts_with(subtree)) return std::nullopt;
  path.remove_prefix(subtree.size());
  // A cgroup outside the process's cgroup namespace is shown as a path that climbs.
  if (path == "/.." || path.starts_with("/../")) return std::nullopt;
  if (!path.empty() && !path.starts_with('/')) return std::nullopt;
  return path;
}

}  // namespace

int count_usable_cpus() noexcept {
  const int in_mask = count_cpus_of(0);
  return in_mask != 0 ? in_mask : static_cast<int>(::sysconf(_SC_NPROCESSORS_ONLN));
}

cgroup_quota::cgroup_quota(std::string root) : root_(std::move(root)) {
  const std::string text = read_kernel_file(root_ + "/proc/self/mountinfo");
  for (std::string_view lines = text; !lines.empty();) {
    // ID PARENT DEVICE SUBTREE POINT OPTIONS [TAG...] - TYPE SOURCE OPTIONS
    std::string_view line = take_field(lines, '\n');
    for (int skipped = 0; skipped < 3; ++skipped) take_field(line, ' ');
    const std::string_view subtree = take_field(line, ' ');
    const std::string_view point = take_field(line, ' ');
    while (!line.empty() && take_field(line, ' ') != "-") {
    }
    const std::string_view type = take_field(line, ' ');
    take_field(line, ' ');
    if (type == "cgroup2" || (type == "cgroup" && lists_cpu_controller(line)))
      mounts_.push_back({unescape_mount_path(subtree), root_ + unescape_mount_path(point), type == "cgroup2"});
  }
}

std::optional<int> cgroup_quota::cpus() const {
  std::optional<int> least;
  const std::string text = read_kernel_file(root_ + "/proc/self/cgroup");
  for (std::string_view lines = text; !lines.empty();) {
    // HIERARCHY:CONTROLLERS:PATH
    std::string_view line = take_field(lines, '\n');
    const bool unified = take_field(line, ':') == "0";
    if (!lists_cpu_controller(take_field(line, ':')) && !unified) continue;
    for (const mount& place : mounts_) {
      const std::optional<std::string_view> below = cgroup_below(place.subtree, line);
      if (place.unified != unified || !below) continue;
      for (std::string_view path = *below;; path = path.substr(0, path.rfind('/'))) {
        const std::optional<int> quota = quota_of_cgroup(place.point + std::string(path), unified);
        if (quota && (!least || *quota < *least)) least = quota;
        if (path.empty()) break;
      }
    }
  }
  return least;
}

int procs_for(int usable_cpus, std::optional<int> quota) noexcept {
  return std::clamp(std::min(usable_cpus, std::max(quota.value_or(max_procs), 2)), 1, max_procs);
}

int default_procs(int usable_cpus) noexcept {
  static std::atomic<int> known{max_procs};
  try {
    // Never destroyed: a runtime with static storage may still ask while the program exits.
    static const auto* const quota = new cgroup_quota("");
    known.store(quota->cpus().value_or(max_procs), std::memory_order_relaxed);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): out of descriptors or memory; the last one holds
  }
  return procs_for(usable_cpus, known.load(std::memory_order_relaxed));
}

}  // namespace plait::detail
