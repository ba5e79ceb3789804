#include "diagnostics/profile/libdw.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <string_view>
#include <system_error>

namespace plait::detail {
namespace {

void* require_loaded(void* found) {
  if (found != nullptr) return found;
  const char* why = dlerror();
  throw std::system_error(ELIBACC, std::system_category(),
                          std::string("a profile needs libdw of elfutils (Debian's libdw1): ") + (why ? why : ""));
}

libdw_functions load_libdw() {
  void* const library = require_loaded(dlopen("libdw.so.1", RTLD_NOW));
  libdw_functions found{};
#define PLAIT_FIND(name) found.name = reinterpret_cast<decltype(found.name)>(require_loaded(dlsym(library, #name)));
  PLAIT_LIBDW_FUNCTIONS(PLAIT_FIND)
#undef PLAIT_FIND
  return found;
}

int open_module(Dwfl_Module* /*module*/, void** context, const char* /*name*/, Dwarf_Addr /*start*/, char** /*path*/,
                Elf** image) noexcept {
  auto& wanted = *static_cast<code_module*>(*context);
  if (wanted.is == code_module::kind::vdso) {
    *image = libdw().elf_memory(wanted.head.data(), wanted.head.size());
    return -1;
  }
  // That link leads to the executable even after it has been deleted.
  const char* path = wanted.is == code_module::kind::executable ? "/proc/self/exe" : wanted.path.c_str();
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return -1;
  std::array<char, 1024> head{};
  const ssize_t size = pread(file, head.data(), head.size(), 0);
  if (size > 0 && std::string_view(head.data(), static_cast<std::size_t>(size)).starts_with(wanted.head)) return file;
  close(file);
  return -1;
}

int open_no_debug_file(Dwfl_Module* /*module*/, void** /*context*/, const char* /*name*/, Dwarf_Addr /*start*/,
                       const char* /*path*/, const char* /*link*/, GElf_Word /*checksum*/, char** /*found*/) noexcept {
  return -1;
}

}  // namespace

const libdw_functions& libdw() {
  static const libdw_functions loaded = load_libdw();
  return loaded;
}

libdw_session::libdw_session(std::span<const module_list::loaded_module> modules, debug_files separate)
    : callbacks_(std::make_unique<Dwfl_Callbacks>()), session_(nullptr, libdw().dwfl_end) {
  const libdw_functions& dw = libdw();
  callbacks_->find_elf = open_module;
  // Not its standard search, which may ask a server.
  callbacks_->find_debuginfo = separate == debug_files::used ? dw.dwfl_build_id_find_debuginfo : open_no_debug_file;
  session_.reset(dw.dwfl_begin(callbacks_.get()));
  if (!session_) throw std::bad_alloc();
  for (const auto& [start, what] : modules) {
    last_ = dw.dwfl_report_module(get(), what->path.c_str(), start, start + what->end);
    if (last_ == nullptr) throw std::bad_alloc();
    void** context = nullptr;
    dw.dwfl_module_info(last_, &context, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
    *context = const_cast<code_module*>(what);
  }
  dw.dwfl_report_end(get(), nullptr, nullptr);
}

}  // namespace plait::detail
