#include <plait/runtime/timeout.hpp>

#include <array>
#include <cstdio>
#include <string>

namespace plait::detail {

std::system_error timeout_error(rough_duration span, spawn_site site) {
  constexpr std::array units{"ns", "us", "ms", "s"};
  double count = span.count();
  std::size_t unit = 0;
  for (; count >= 1000 && unit + 1 < units.size(); ++unit) count /= 1000;
  std::array<char, 64> start{};
  static_cast<void>(std::snprintf(start.data(), start.size(), "timeout of %g %s set at ", count, units[unit]));
  return {std::make_error_code(std::errc::timed_out),
          std::string(start.data()) + site.where.file_name() + ':' + std::to_string(site.where.line())};
}

}  // namespace plait::detail
