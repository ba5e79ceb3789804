// The three outputs. Names come from the traced program, and stay text in each.
#pragma once

#include "ledger.hpp"

#include <ostream>

namespace plait_trace {

void print_summary(const recording& trace, const ledger& spent, std::ostream& out);
/// These two need the timeline.
void print_json(const recording& trace, const ledger& spent, std::ostream& out);
void print_html(const recording& trace, const ledger& spent, std::ostream& out);

}  // namespace plait_trace
