// elfutils' libdw, which unwinds stacks and reads symbols. The first profile loads it, so a program that makes none
// needs neither it nor the four libraries that it brings.
#pragma once

#include <elfutils/libdwfl.h>

#include "diagnostics/profile/modules.hpp"

#include <memory>

// clang-format off
#define PLAIT_LIBDW_FUNCTIONS(EACH)                                                                                    \
  EACH(dwarf_attr_integrate) EACH(dwarf_child) EACH(dwarf_diename) EACH(dwarf_filesrc) EACH(dwarf_formstring)          \
  EACH(dwarf_formudata) EACH(dwarf_get_units) EACH(dwarf_getfuncs) EACH(dwarf_getsrc_die) EACH(dwarf_getsrcfiles)      \
  EACH(dwarf_haspc) EACH(dwarf_lineno) EACH(dwarf_linesrc) EACH(dwarf_ranges) EACH(dwarf_siblingof) EACH(dwarf_tag)    \
  EACH(dwfl_attach_state) EACH(dwfl_begin) EACH(dwfl_build_id_find_debuginfo) EACH(dwfl_end) EACH(dwfl_frame_pc)       \
  EACH(dwfl_getthread_frames) EACH(dwfl_module_build_id) EACH(dwfl_module_getdwarf) EACH(dwfl_module_getsym_info)      \
  EACH(dwfl_module_getsymtab) EACH(dwfl_module_info) EACH(dwfl_report_end) EACH(dwfl_report_module)                    \
  EACH(dwfl_thread_state_register_pc) EACH(dwfl_thread_state_registers) EACH(elf_memory)
// clang-format on

namespace plait::detail {

struct libdw_functions {
#define PLAIT_DECLARE(name) decltype(&::name) name;  // NOLINT(bugprone-macro-parentheses)
  PLAIT_LIBDW_FUNCTIONS(PLAIT_DECLARE)
#undef PLAIT_DECLARE
};

/// Throws `std::system_error` if it cannot be loaded.
const libdw_functions& libdw();

/// libdw's view of some modules. It opens their files as it needs them, and never one that has been replaced.
class libdw_session {
 public:
  enum class debug_files : bool { ignored, used };  // those in /usr/lib/debug

  libdw_session(std::span<const module_list::loaded_module> modules, debug_files separate);

  Dwfl* get() const noexcept { return session_.get(); }
  Dwfl_Module* last_module() const noexcept { return last_; }

 private:
  Dwfl_Module* last_ = nullptr;
  std::unique_ptr<Dwfl_Callbacks> callbacks_;
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_;
};

}  // namespace plait::detail
