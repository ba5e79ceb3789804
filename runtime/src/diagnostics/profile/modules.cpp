#include "diagnostics/profile/modules.hpp"

#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "os/memory_reader.hpp"

#include <algorithm>
#include <climits>
#include <exception>
#include <mutex>
#include <utility>

namespace plait::detail {
namespace {

/// Later ones are left out, so that a program which keeps loading new files cannot fill the memory.
constexpr std::size_t most_modules = 4096;

std::string read_bytes(std::uintptr_t address, std::size_t size) {
  std::string bytes(size, '\0');
  bytes.resize(memory_reader().read(address, std::as_writable_bytes(std::span(bytes))));
  return bytes;
}

std::string path_of_executable() {
  std::string path(PATH_MAX, '\0');
  path.resize(static_cast<std::size_t>(std::max<ssize_t>(readlink("/proc/self/exe", path.data(), path.size()), 0)));
  return path;
}

code_module describe_module(const dl_phdr_info& object, bool is_first) {
  code_module made;
  for (const auto& segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
    if (segment.p_type != PT_LOAD) continue;
    const std::uintptr_t address = object.dlpi_addr + segment.p_vaddr;
    if (made.end == 0) {
      // Rounded as libdw does it.
      made.start = object.dlpi_addr + (segment.p_vaddr & -std::max<std::uintptr_t>(segment.p_align, 1));
      // The build's id is there, in a note that follows the headers.
      if (segment.p_offset == 0 && (segment.p_flags & PF_W) == 0)
        made.head = read_bytes(address, std::min<std::size_t>(segment.p_filesz, 1024));
    }
    made.end = address + segment.p_memsz - made.start;
    if ((segment.p_flags & PF_X) == 0) continue;
    if (made.code_end == 0) {
      made.code_begin = address - made.start;
      made.code_in_file = segment.p_offset;
    }
    made.code_end = made.end;
  }
  made.path = is_first ? path_of_executable() : object.dlpi_name;
  if (is_first) made.is = code_module::kind::executable;
  if (made.start == getauxval(AT_SYSINFO_EHDR)) {
    const auto& header = *reinterpret_cast<const ElfW(Ehdr)*>(made.start);
    made.is = code_module::kind::vdso;
    made.head = read_bytes(made.start, header.e_shoff + std::size_t{header.e_shnum} * header.e_shentsize);
  }
  return made;
}

struct module_walk {
  std::uint64_t changes;
  std::vector<code_module> found{};  // stays empty if nothing has changed
  std::exception_ptr failure{};
};

int visit_module(dl_phdr_info* object, std::size_t /*size*/, void* context) noexcept {
  auto& walk = *static_cast<module_walk*>(context);
  const std::uint64_t changes = object->dlpi_adds + object->dlpi_subs;
  if (std::exchange(walk.changes, changes) == changes && walk.found.empty()) return 1;
  try {
    walk.found.push_back(describe_module(*object, walk.found.empty()));
    return 0;
  } catch (const std::bad_alloc&) {
    walk.failure = std::current_exception();
    return 1;
  }
}

/// Keeps a `fork` out of the walk: the child would find the dynamic linker's list locked for ever.
std::unique_lock<std::mutex> exclude_forks() {
  static constinit std::mutex turn;
  [[maybe_unused]] static const int once =
      pthread_atfork([] { turn.lock(); }, [] { turn.unlock(); }, [] { turn.unlock(); });
  return std::unique_lock(turn);
}

}  // namespace

bool module_list::update() {
  module_walk walk{changes_};
  {
    const auto undisturbed = exclude_forks();
    dl_iterate_phdr(visit_module, &walk);
  }
  if (walk.failure) std::rethrow_exception(walk.failure);
  if (walk.found.empty()) return false;

  std::vector<loaded_module> now;
  for (const code_module& each : walk.found) {
    const auto same = std::ranges::find_if(
        known_, [&](const code_module& other) { return other.head == each.head && other.path == each.path; });
    if (same != known_.end()) {
      now.push_back({each.start, &*same});
    } else if (known_.size() < most_modules) {
      now.push_back({each.start, &known_.emplace_back(each)});
    }
  }
  std::ranges::sort(now, {}, &loaded_module::start);
  loaded_ = std::move(now);
  changes_ = walk.changes;
  return true;
}

module_address module_list::find(std::uintptr_t address) const noexcept {
  const auto after = std::ranges::upper_bound(loaded_, address, {}, &loaded_module::start);
  if (after == loaded_.begin()) return {};
  const auto& [start, what] = *(after - 1);
  return address - start < what->end ? module_address{what, address - start} : module_address{};
}

}  // namespace plait::detail
