#include "os/shared_object.hpp"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

namespace plait::detail {
namespace {

constinit bool has_marker = false;
constinit pthread_key_t marker{};  // set on each thread whose thread-locals exist

// Before the static objects of the plug-in, which may be runtimes.
[[gnu::constructor(101)]] void settle_in_shared_object() {
  Dl_info facts{};
  void* found = nullptr;
  if (dladdr1(&has_marker, &facts, &found, RTLD_DL_LINKMAP) == 0) return;
  const char* const name = static_cast<const link_map*>(found)->l_name;
  if (*name == '\0') return;  // the executable
  dlopen(name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  has_marker = pthread_key_create(&marker, nullptr) == 0;
}

}  // namespace

void note_thread_locals_exist() noexcept {
  if (has_marker) pthread_setspecific(marker, &has_marker);
}

bool handler_may_use_thread_locals() noexcept { return !has_marker || pthread_getspecific(marker) != nullptr; }

}  // namespace plait::detail
