// Writes a profile in pprof's format, with the names and lines in it, so that a reader needs no copy of the program.
#pragma once

#include "diagnostics/profile/stack_table.hpp"

namespace plait::detail {

struct profile_times {
  nanos period;
  nanos began;  // since 1970
  nanos duration;
};

std::string encode_pprof(const stack_table& table, const module_list& modules, profile_times times);

}  // namespace plait::detail
