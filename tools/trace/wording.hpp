// The text that several reports share. It has nothing that a terminal would obey.
#pragma once

#include "explanation.hpp"

namespace plait_trace {

std::string printable(std::string_view text);
/// A name in quotes, or a site.
std::string printable(const row& line);

std::string headline(const analysis& all);
std::string title_of(number track, const ledger& spent);

/// Such as `sync wait (lock)`.
std::string describe(wait_total::kind_type kind);
/// Its name, its duration, and how that compares with the others of its row.
std::string heading_of(const analysis& all, number chosen);
/// One line for each finding.
std::vector<std::string> lines_of(const explorer& trace, const explanation& why);

}  // namespace plait_trace
