// With libFuzzer, runs the target that PLAIT_FUZZ_TARGET names. Without, replays every target's seeds.
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>

#include "fuzz/targets.hpp"

namespace plait::fuzz {
namespace {

const std::map<std::string_view, void (*)(std::string_view)> targets{
    {"addresses", addresses}, {"cgroups", cgroups}, {"settings", settings}, {"traces", traces},
    {"events", events},       {"kv", kv_protocol},  {"framing", framing},   {"routes", routes}};

}  // namespace

std::function<std::optional<std::string_view>(std::string_view)> made_up_files;

void require(bool holds, std::source_location site) {
  if (holds) return;
  std::fprintf(stderr, "%s:%u: a property does not hold\n", site.file_name(), site.line());
  std::abort();
}

// The linker sends these calls here, so that no input reaches the machine's files or interfaces.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" std::FILE* __real_fopen(const char* path, const char* mode);
extern "C" std::FILE* __wrap_fopen(const char* path, const char* mode) {
  if (!std::string_view(path).starts_with(made_up_root)) return __real_fopen(path, mode);
  const std::optional<std::string_view> text = made_up_files(path + made_up_root.size());
  errno = ENOENT;
  return text ? ::fmemopen(const_cast<char*>(text->data()), text->size(), "r") : nullptr;
}
extern "C" unsigned __wrap_if_nametoindex(const char* name) { return std::strcmp(name, "eth0") == 0 ? 2 : 0; }
extern "C" char* __wrap_if_indextoname(unsigned index, char* name) {
  return index == 2 ? std::strcpy(name, "eth0") : nullptr;
}

#ifdef PLAIT_WITH_LIBFUZZER
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const char* const name = std::getenv("PLAIT_FUZZ_TARGET");
  require(name != nullptr && targets.contains(name));
  targets.at(name)({data, size});
  return 0;
}
#endif
// NOLINTEND(readability-identifier-naming)

}  // namespace plait::fuzz

#ifndef PLAIT_WITH_LIBFUZZER
int main() {
  for (const auto& [name, target] : plait::fuzz::targets) {
    for (const auto& seed : std::filesystem::directory_iterator(std::filesystem::path(PLAIT_SEEDS) / name)) {
      std::fprintf(stderr, "%s\n", seed.path().c_str());
      std::ifstream file(seed.path(), std::ios::binary);
      target(std::string(std::istreambuf_iterator<char>(file), {}));
    }
  }
}
#endif
