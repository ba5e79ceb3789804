// Finds the calls in a copy of a stack. It uses the tables that exceptions use, and so needs no frame pointers.
#pragma once

#include "diagnostics/profile/libdw.hpp"

namespace plait::detail {

struct cpu_sample;

struct native_stack {
  std::vector<std::uintptr_t> calls;  // an address in each function's present instruction, innermost first
  bool is_cut = false;                // its outer frames are missing
};

/// For the modules that are loaded as it is created.
class unwinder {
 public:
  explicit unwinder(const module_list& modules);
  unwinder(const unwinder&) = delete;
  unwinder& operator=(const unwinder&) = delete;
  ~unwinder() = default;

  /// In a task, it leaves out the scheduler's frames around the task's own.
  const native_stack& unwind(const cpu_sample& sample);

 private:
  static bool read_stack(Dwfl* session, Dwarf_Addr address, Dwarf_Word* word, void* self) noexcept;
  static bool set_registers(Dwfl_Thread* thread, void* self) noexcept;
  static int add_frame(Dwfl_Frame* frame, void* self) noexcept;

  libdw_session session_;
  const cpu_sample* sample_ = nullptr;
  std::uintptr_t refused_ = 0;  // the last address above the copy that libdw has asked for
  native_stack found_;
};

}  // namespace plait::detail
