// Counts allocations: through a sanitizer's hook where there is one, and else by standing in front of glibc's
// allocator.
#include <atomic>
#include <cstddef>
#include <cstdlib>

#include "support/process.hpp"

namespace {

constinit std::atomic<long> allocations_made{0};

void note_allocation() noexcept { allocations_made.fetch_add(1, std::memory_order_relaxed); }

}  // namespace

long plait::test::allocation_count() noexcept { return allocations_made.load(std::memory_order_relaxed); }

// NOLINTBEGIN(*-reserved-identifier, cert-dcl*, readability-identifier-naming, readability-inconsistent-*)
extern "C" {
#if PLAIT_TEST_ASAN || PLAIT_TEST_TSAN

int __sanitizer_install_malloc_and_free_hooks(void (*on_malloc)(const volatile void*, std::size_t),
                                              void (*on_free)(const volatile void*));

// Installed by a constructor, since the sanitizer allocates before instrumented code can run.
[[gnu::constructor]] static void install_allocation_hook() {
  __sanitizer_install_malloc_and_free_hooks([](const volatile void*, std::size_t) { note_allocation(); },
                                            [](const volatile void*) {});
}

#else

void* __libc_malloc(std::size_t size) noexcept;
void* __libc_calloc(std::size_t count, std::size_t size) noexcept;
void* __libc_realloc(void* block, std::size_t size) noexcept;
void* __libc_memalign(std::size_t alignment, std::size_t size) noexcept;

void* malloc(std::size_t size) noexcept {
  note_allocation();
  return __libc_malloc(size);
}

void* calloc(std::size_t count, std::size_t size) noexcept {
  note_allocation();
  return __libc_calloc(count, size);
}

void* realloc(void* block, std::size_t size) noexcept {
  note_allocation();
  return __libc_realloc(block, size);
}

void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  note_allocation();
  return __libc_memalign(alignment, size);
}

#endif
}
// NOLINTEND(*-reserved-identifier, cert-dcl*, readability-identifier-naming, readability-inconsistent-*)
