#include "os/sanitizers.hpp"

#include <plait/runtime/lowlevel/after_fork.hpp>

#include "os/guarded.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

// Each is null unless the program is linked with its sanitizer.
// NOLINTBEGIN(bugprone-reserved-identifier, cert-*, readability-*)
extern "C" {
[[gnu::weak]] void __tsan_init();
[[gnu::weak]] void __lsan_register_root_region(const void* begin, std::size_t size);
[[gnu::weak]] void __asan_poison_memory_region(const volatile void* begin, std::size_t size);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* begin, std::size_t size);
}
// NOLINTEND(bugprone-reserved-identifier, cert-*, readability-*)

#ifdef PLAIT_THREAD_SANITIZER
const char plait_must_also_be_built_with_fsanitize_thread = 0;
#endif

namespace plait::detail {
namespace {

struct quarantined_blocks {
  std::array<freed_block, 16384> blocks{};
  std::size_t count = 0;
};
constinit guarded<quarantined_blocks> quarantined;

[[gnu::constructor]] void mend_quarantine_after_fork() {
  lowlevel::after_fork([] { const auto unlocked_again = quarantined.seize(); });
}

}  // namespace

bool memory_is_checked() noexcept { return &__lsan_register_root_region != nullptr; }
bool races_are_checked() noexcept { return &__tsan_init != nullptr; }

void show_to_leak_checker(const void* mapping, std::size_t size) noexcept {
  if (memory_is_checked()) __lsan_register_root_region(mapping, size);
}

freed_block quarantine(freed_block freed, std::size_t readable) noexcept {
  const std::span contents = std::span(static_cast<std::byte*>(freed.block), freed.size).subspan(readable);
  std::ranges::fill(contents, std::byte{});  // a stale pointer would hide a leak
  if (&__asan_poison_memory_region == nullptr) return freed;
  __asan_poison_memory_region(contents.data(), contents.size());

  const auto held = quarantined.lock();
  const freed_block oldest = std::exchange(held->blocks[held->count++ % held->blocks.size()], freed);
  if (oldest.block != nullptr) __asan_unpoison_memory_region(oldest.block, oldest.size);
  return oldest;
}

}  // namespace plait::detail
