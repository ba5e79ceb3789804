// The outputs. Names come from the traced program, and stay text in each.
#pragma once

#include "occurrences.hpp"

#include <ostream>

namespace plait_trace {

void print_summary(const analysis& all, std::ostream& out);

/// The `most` longest occurrences of `name`, or of all requests if it is empty. Throws `std::runtime_error` if no row
/// has it.
void print_slowest(const analysis& all, const std::string& name, std::size_t most, std::ostream& out);

/// These two need an analysis for a timeline.
void print_json(const analysis& all, std::ostream& out);
void print_html(const analysis& all, std::ostream& out);

}  // namespace plait_trace
