// The functions and lines of one module. libdw's own look-ups by address search the whole symbol table each time, and
// need an index that Clang does not write, so this sorts both first.
#pragma once

#include "diagnostics/profile/libdw.hpp"

#include <map>

namespace plait::detail {

struct source_line {
  std::string function;
  std::string file;
  std::uint64_t line = 0;
};

class module_symbols {
 public:
  explicit module_symbols(const code_module& subject);

  /// Of the function at that offset; null if the module has none for it.
  const char* symbol_at(std::uintptr_t offset) const noexcept;
  /// The functions that were inlined there, innermost first, and then that one, whose name it leaves empty. Without
  /// debug information there is only the last, with no file.
  std::vector<source_line> lines_at(std::uintptr_t offset);
  /// In hexadecimal; empty if it has none.
  std::string build_id() const;

 private:
  template <class T>
  struct address_range {
    Dwarf_Addr begin;
    Dwarf_Addr end;
    T what;
  };
  using entry_index = std::vector<address_range<Dwarf_Die>>;

  static void add_ranges(entry_index& index, Dwarf_Die entry);
  const entry_index& functions_of(Dwarf_Die unit);

  std::uintptr_t start_;
  libdw_session session_;
  std::vector<address_range<const char*>> symbols_;
  Dwarf_Addr bias_ = 0;  // from the addresses of the debug information to those of the process
  entry_index units_;
  std::map<const void*, entry_index> functions_;  // of the units that have been asked for
};

}  // namespace plait::detail
