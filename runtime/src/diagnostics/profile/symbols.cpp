#include "diagnostics/profile/symbols.hpp"

#include <dwarf.h>

#include "diagnostics/profile/function_names.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace plait::detail {
namespace {

void sort_ranges(auto& ranges) {
  std::ranges::sort(ranges, {}, [](const auto& each) { return each.begin; });
}

/// Null if none has the address.
const auto* find_range(const auto& ranges, Dwarf_Addr address) noexcept {
  const auto after = std::ranges::upper_bound(ranges, address, {}, [](const auto& each) { return each.begin; });
  return after != ranges.begin() && address < (after - 1)->end ? &(after - 1)->what : nullptr;
}

const char* or_empty(const char* text) noexcept { return text != nullptr ? text : ""; }

Dwarf_Word number_in(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute{};
  Dwarf_Word number = 0;
  libdw().dwarf_formudata(libdw().dwarf_attr_integrate(&entry, name, &attribute), &number);
  return number;
}

std::string name_in(Dwarf_Die& function) {
  const libdw_functions& dw = libdw();
  Dwarf_Attribute attribute{};
  const char* symbol = dw.dwarf_formstring(dw.dwarf_attr_integrate(&function, DW_AT_linkage_name, &attribute));
  return symbol != nullptr ? name_of_symbol(symbol) : short_name(or_empty(dw.dwarf_diename(&function)));
}

/// The calls that were inlined at an address in `function`, outermost first.
std::vector<Dwarf_Die> inlined_calls(Dwarf_Die function, Dwarf_Addr address) {
  const libdw_functions& dw = libdw();
  std::vector<Dwarf_Die> calls;
  Dwarf_Die entry = function;
  for (bool more = dw.dwarf_child(&entry, &entry) == 0; more;) {
    const int tag = dw.dwarf_tag(&entry);
    const bool encloses =
        (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) && dw.dwarf_haspc(&entry, address) > 0;
    if (encloses && tag == DW_TAG_inlined_subroutine) calls.push_back(entry);
    more = (encloses ? dw.dwarf_child(&entry, &entry) : dw.dwarf_siblingof(&entry, &entry)) == 0;
  }
  return calls;
}

}  // namespace

module_symbols::module_symbols(const code_module& subject)
    : start_(subject.start),
      session_(std::array{module_list::loaded_module{start_, &subject}}, libdw_session::debug_files::used) {
  const libdw_functions& dw = libdw();
  Dwfl_Module* const module = session_.last_module();
  for (int index = dw.dwfl_module_getsymtab(module) - 1; index > 0; --index) {
    GElf_Sym symbol{};
    GElf_Addr address = 0;
    const char* name = dw.dwfl_module_getsym_info(module, index, &symbol, &address, nullptr, nullptr, nullptr);
    if (name != nullptr && GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size != 0)
      symbols_.push_back({address, address + symbol.st_size, name});
  }
  // Of a function's names the shortest comes last, and so is found: `malloc`, and not `__libc_malloc`.
  std::ranges::sort(symbols_, [](const auto& a, const auto& b) {
    return a.begin != b.begin ? a.begin < b.begin : std::strlen(a.what) > std::strlen(b.what);
  });

  Dwarf* const debug = dw.dwfl_module_getdwarf(module, &bias_);
  Dwarf_Die entry{};
  for (Dwarf_CU* unit = nullptr;
       debug != nullptr && dw.dwarf_get_units(debug, unit, &unit, nullptr, nullptr, &entry, nullptr) == 0;)
    add_ranges(units_, entry);
  sort_ranges(units_);
}

void module_symbols::add_ranges(entry_index& index, Dwarf_Die entry) {
  Dwarf_Addr base = 0;
  Dwarf_Addr begin = 0;
  Dwarf_Addr end = 0;
  for (std::ptrdiff_t next = 0; (next = libdw().dwarf_ranges(&entry, next, &base, &begin, &end)) > 0;) {
    if (begin > 1 && begin < end) index.push_back({begin, end, entry});  // a linker puts what it discards at 0 or 1
  }
}

const module_symbols::entry_index& module_symbols::functions_of(Dwarf_Die unit) {
  const auto [known, is_new] = functions_.try_emplace(unit.addr);
  if (!is_new) return known->second;
  const auto add = [](Dwarf_Die* function, void* index) noexcept -> int {
    try {
      add_ranges(*static_cast<entry_index*>(index), *function);
      return DWARF_CB_OK;
    } catch (const std::bad_alloc&) {
      return DWARF_CB_ABORT;
    }
  };
  if (libdw().dwarf_getfuncs(&unit, add, &known->second, 0) > 0) throw std::bad_alloc();
  sort_ranges(known->second);
  return known->second;
}

const char* module_symbols::symbol_at(std::uintptr_t offset) const noexcept {
  const char* const* found = find_range(symbols_, start_ + offset);
  return found != nullptr ? *found : nullptr;
}

std::vector<source_line> module_symbols::lines_at(std::uintptr_t offset) {
  const libdw_functions& dw = libdw();
  const Dwarf_Addr address = start_ + offset - bias_;
  std::vector<source_line> lines(1);
  const Dwarf_Die* found = find_range(units_, address);
  if (found == nullptr) return lines;
  Dwarf_Die unit = *found;
  if (Dwarf_Line* row = dw.dwarf_getsrc_die(&unit, address)) {
    int number = 0;
    dw.dwarf_lineno(row, &number);
    lines.back() = {{}, or_empty(dw.dwarf_linesrc(row, nullptr, nullptr)), static_cast<std::uint64_t>(number)};
  }

  const Dwarf_Die* function = find_range(functions_of(unit), address);
  Dwarf_Files* files = nullptr;
  if (function == nullptr || dw.dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return lines;
  for (std::vector<Dwarf_Die> calls = inlined_calls(*function, address); !calls.empty(); calls.pop_back()) {
    Dwarf_Die& call = calls.back();
    lines.back().function = name_in(call);
    const char* file = dw.dwarf_filesrc(files, number_in(call, DW_AT_call_file), nullptr, nullptr);
    lines.push_back({{}, or_empty(file), number_in(call, DW_AT_call_line)});
  }
  return lines;
}

std::string module_symbols::build_id() const {
  constexpr std::string_view digits = "0123456789abcdef";
  const unsigned char* bytes = nullptr;
  GElf_Addr address = 0;
  const int size = libdw().dwfl_module_build_id(session_.last_module(), &bytes, &address);
  std::string text;
  for (int at = 0; at < size; ++at) text += {digits[bytes[at] >> 4], digits[bytes[at] & 15]};
  return text;
}

}  // namespace plait::detail
