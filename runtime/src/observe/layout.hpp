// Tells tools/plait-gdb.py where things are, so that it needs no debug information. The symbol `plait_layout` holds a
// JSON object of addresses, offsets and bit masks.
#pragma once

#include <cstdint>
#include <string>

namespace plait::detail {

/// It does so once per process.
void publish_layout();

// Each gives one member of the object, with a comma in front.
std::string layout_fact(const char* name, std::uintptr_t value);
inline std::string layout_address(const char* name, const void* address) {
  return layout_fact(name, reinterpret_cast<std::uintptr_t>(address));
}
template <class Whole, class Part>
std::string layout_offset(const char* name, const Whole& whole, const Part& part) {
  return layout_fact(name, reinterpret_cast<std::uintptr_t>(&part) - reinterpret_cast<std::uintptr_t>(&whole));
}

}  // namespace plait::detail
