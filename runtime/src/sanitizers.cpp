#include "sanitizers.hpp"

#include <plait/runtime/lowlevel/spin_lock.hpp>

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

constinit lowlevel::spin_lock quarantine_lock;
constinit std::array<freed_record, 16384> quarantined{};
constinit std::size_t quarantine_count = 0;

/// The head stays readable, for those who walk the pool.
std::span<std::byte> contents_of(freed_record record) noexcept {
  return std::span(static_cast<std::byte*>(record.block), record.size).subspan(sizeof(task_record));
}

}  // namespace

bool memory_is_checked() noexcept { return &__lsan_register_root_region != nullptr; }
bool heap_is_checked() noexcept { return memory_is_checked() || &__tsan_init != nullptr; }

void show_to_leak_checker(const void* mapping, std::size_t size) noexcept {
  if (memory_is_checked()) __lsan_register_root_region(mapping, size);
}

freed_record quarantine(freed_record record) noexcept {
  const std::span contents = contents_of(record);
  std::ranges::fill(contents, std::byte{});  // a stale pointer would hide a leak
  if (&__asan_poison_memory_region == nullptr) return record;
  __asan_poison_memory_region(contents.data(), contents.size());

  const lowlevel::spin_guard guard(quarantine_lock);
  const freed_record oldest = std::exchange(quarantined[quarantine_count++ % quarantined.size()], record);
  if (oldest.block != nullptr) __asan_unpoison_memory_region(oldest.block, oldest.size);
  return oldest;
}

}  // namespace plait::detail
