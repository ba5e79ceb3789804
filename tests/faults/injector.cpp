// Decides which calls fail, and stands in front of the allocators.
#include <sys/resource.h>

#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <new>
#include <plait/runtime/detail/frame_cache.hpp>
#include <utility>

#include "faults/faults.hpp"

extern "C" int __real_getrusage(int whose, rusage* used);  // NOLINT(readability-identifier-naming)

namespace plait::faults {
namespace {

struct injector {
  trial planned;
  std::size_t position = 0;
  std::atomic<bool> armed{false};
  std::atomic<bool> spun{false};
  std::atomic<long> strikes{0};
  std::atomic<std::chrono::steady_clock::time_point> heals_at{};
  std::array<std::atomic<long>, all_faults.size()> calls{};
};
constinit injector state;
constinit thread_local bool spare_next = false;
constinit thread_local bool inside_pool = false;
constinit thread_local long strikes_here = 0;
constinit thread_local long sleeps_here = 0;

/// It counts sleeps and not time, which would depend on the machine's load.
void look_for_spin() noexcept {
  if (strikes_here++ % 100 != 0) return;
  rusage used{};
  __real_getrusage(RUSAGE_THREAD, &used);
  if (std::exchange(sleeps_here, used.ru_nvcsw) == used.ru_nvcsw && strikes_here > 1) state.spun = true;
}

void* try_allocate(std::size_t size, std::align_val_t alignment = std::align_val_t(alignof(std::max_align_t))) {
  void* block = nullptr;
  if (!inside_pool && strike("operator new") != 0) return nullptr;
  if (::posix_memalign(&block, std::max(static_cast<std::size_t>(alignment), sizeof block), size) != 0) std::abort();
  ++held.heap_blocks;
  return block;
}

void* or_throw(void* block) { return block != nullptr ? block : throw std::bad_alloc(); }

void deallocate(void* block) noexcept {
  if (block != nullptr) --held.heap_blocks;
  std::free(block);
}

void* allocate_from_pool(void* (*allocate)(std::size_t), std::size_t size) {
  if (strike("frame or record") != 0) throw std::bad_alloc();
  // Under AddressSanitizer the pool passes frames on to the heap, where they should not be failed a second time.
  const struct marker {
    bool before = std::exchange(inside_pool, true);
    ~marker() { inside_pool = before; }
  } inside;
  void* block = allocate(size);
  ++held.pool_blocks;
  return block;
}

}  // namespace

constinit holdings held{};

void prepare(const trial& next) noexcept {
  state.planned = next;
  state.position = next.what != nullptr ? position_of(next.what->call) : all_faults.size();
  state.strikes = 0;
  state.spun = false;
  strikes_here = 0;
  state.heals_at = std::chrono::steady_clock::time_point::max();
  for (std::atomic<long>& count : state.calls) count = 0;
}

void arm() noexcept { state.armed = true; }

tally disarm() noexcept {
  state.armed = false;
  tally counted{.calls = {}, .strikes = state.strikes, .spun = state.spun};
  std::ranges::copy(state.calls, counted.calls.begin());
  return counted;
}

int strike(call_name call) noexcept {
  if (!state.armed) return 0;
  const long number = ++state.calls[call.position];
  const trial& planned = state.planned;
  if (call.position != state.position || number < planned.nth) return 0;
  if (number == planned.nth) {
    if (planned.heals) state.heals_at = std::chrono::steady_clock::now() + std::chrono::milliseconds(3);
  } else if (!planned.persists || std::exchange(spare_next, false) ||
             std::chrono::steady_clock::now() > state.heals_at.load()) {
    return 0;
  }
  spare_next = planned.what->allows == effect::passing;
  if (!spare_next) look_for_spin();
  ++state.strikes;
  if (planned.what->error > 0) errno = planned.what->error;
  return planned.what->error;
}

}  // namespace plait::faults

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
using plait::faults::deallocate;
using plait::faults::or_throw;
using plait::faults::try_allocate;

// AddressSanitizer has its own version of each of these, so none can be left to its default.
void* operator new(std::size_t size) { return or_throw(try_allocate(size)); }
void* operator new[](std::size_t size) { return or_throw(try_allocate(size)); }
void* operator new(std::size_t size, std::align_val_t to) { return or_throw(try_allocate(size, to)); }
void* operator new(std::size_t size, const std::nothrow_t&) noexcept { return try_allocate(size); }
void* operator new(std::size_t size, std::align_val_t to, const std::nothrow_t&) noexcept {
  return try_allocate(size, to);
}
void operator delete(void* block) noexcept { deallocate(block); }
void operator delete[](void* block) noexcept { deallocate(block); }
void operator delete(void* block, std::size_t) noexcept { deallocate(block); }
void operator delete[](void* block, std::size_t) noexcept { deallocate(block); }
void operator delete(void* block, std::align_val_t) noexcept { deallocate(block); }
void operator delete(void* block, std::size_t, std::align_val_t) noexcept { deallocate(block); }

namespace {

/// Inline code would take frames from these lists, and put them back, without a call. Only a call gives a list room.
struct closing_recent_frames {
  ~closing_recent_frames() {
    namespace detail = plait::detail;
    if (size <= detail::largest_block) {
      detail::recent_frames& recent = detail::this_thread().frames[detail::frame_class(size)];
      recent = {recent.newest(), 0};
    }
  }
  std::size_t size;
};

}  // namespace

#define PLAIT_WRAP_POOL(allocate, release)                             \
  extern "C" void* __real_##allocate(std::size_t size);                \
  extern "C" void __real_##release(void* block, std::size_t size);     \
  extern "C" void* __wrap_##allocate(std::size_t size) {               \
    const closing_recent_frames afterwards{size};                      \
    return plait::faults::allocate_from_pool(__real_##allocate, size); \
  }                                                                    \
  extern "C" void __wrap_##release(void* block, std::size_t size) {    \
    const closing_recent_frames afterwards{size};                      \
    --plait::faults::held.pool_blocks;                                 \
    __real_##release(block, size);                                     \
  }
PLAIT_WRAP_POOL(_ZN5plait6detail20allocate_other_frameEm, _ZN5plait6detail16free_other_frameEPvm)
PLAIT_WRAP_POOL(_ZN5plait6detail15allocate_recordEm, _ZN5plait6detail11free_recordEPvm)
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
