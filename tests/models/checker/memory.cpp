// Passes what the compiler reports of memory on to Relacy, which keeps the clocks and decides what a load may see.
//
// Memory itself always holds the newest value. An object is known by the address at which an access to it begins.
#include "engine.hpp"
#include "relacy.hpp"

#include <atomic>
#include <bit>
#include <cstring>
#include <span>

namespace model {

// The bounds of the program's static variables, from the linker.
extern const char statics_begin asm("__data_start");
extern const char statics_end asm("_end");

namespace {

/// Room for objects that last until the end of a run.
template <class T, std::size_t Capacity>
class supply {
 public:
  template <class... Arguments>
  T& add(Arguments... arguments) noexcept {
    require(used_ < Capacity, "the model is too large for the checker");
    return *std::construct_at(items().data() + used_++, arguments...);
  }
  std::span<T> items() noexcept { return {reinterpret_cast<T*>(room_.data()), used_}; }
  void clear() noexcept { used_ = 0; }

 private:
  alignas(T) std::array<std::byte, Capacity * sizeof(T)> room_{};
  std::size_t used_ = 0;
};

struct atomic_history {
  rl::atomic_data_impl<most_threads> order;
  std::array<std::uint64_t, rl::atomic_history_size> values{};
  std::uint64_t newest = 0;
};

struct location;

struct allocation {
  std::uintptr_t begin;
  location* locations = nullptr;
  const void* freed_by = nullptr;
};

struct location {
  explicit location(location** found_at) noexcept : entry(found_at) {}

  location** entry;
  std::uintptr_t address = 0;
  allocation* within = nullptr;
  location* next_within = nullptr;
  const void* last_writer = nullptr;
  const void* last_reader = nullptr;
  atomic_history* atomic = nullptr;
  rl::sync_var<most_threads>* sync = nullptr;
  rl::var_data_impl<most_threads> accesses;
};

struct old_byte {
  char* where;
  char value;
};

constexpr std::size_t most_locations = 8192;
constexpr std::size_t largest_tracked_copy = 128;

alignas(4096) std::array<std::byte, std::size_t{1} << 20> heap;
std::size_t heap_used = 0;
supply<allocation, 2048> allocations;
supply<location, most_locations> locations;
std::array<location*, 2 * most_locations> location_table;
supply<atomic_history, 2048> histories;
supply<rl::sync_var<most_threads>, 256> syncs;
supply<old_byte, 1 << 18> overwritten_statics;
rl::sync_var<most_threads> light_fences;
rl::sync_var<most_threads> heavy_fences;

rl::thread_info_base& clocks() noexcept { return *rl::ctx().threadx_; }
std::uintptr_t address_of(const void* object) noexcept { return reinterpret_cast<std::uintptr_t>(object); }

bool is_static(const void* object) noexcept {
  return address_of(object) >= address_of(&statics_begin) && address_of(object) < address_of(&statics_end) &&
         !is_allocated(object);
}

allocation& allocation_of(const void* object) noexcept {
  return *std::prev(std::ranges::upper_bound(allocations.items(), address_of(object), {}, &allocation::begin));
}

location& locate(const void* object) noexcept {
  const std::uintptr_t address = address_of(object);
  std::size_t index = (address * 0x9E3779B97F4A7C15 >> 32) % location_table.size();
  for (; location_table[index] != nullptr; index = (index + 1) % location_table.size()) {
    if (location_table[index]->address == address) return *location_table[index];
  }
  location& added = locations.add(&location_table[index]);
  added.address = address;
  if (is_allocated(object)) {
    added.within = &allocation_of(object);
    added.next_within = std::exchange(added.within->locations, &added);
  }
  return *(*added.entry = &added);
}

void check_access(location& place, bool writes, const void* code) noexcept {
  const auto* object = reinterpret_cast<const void*>(place.address);
  const bool freed = place.within != nullptr && place.within->freed_by != nullptr;
  if (!freed && (writes ? place.accesses.store(clocks()) : place.accesses.load(clocks()))) {
    (writes ? place.last_writer : place.last_reader) = code;
    return;
  }
  record(writes ? "writes" : "reads", object, 0, code);
  record("  which was last written", object, 0, place.last_writer);
  record("  which was last read", object, 0, place.last_reader);
  if (freed) record("  which was freed", object, 0, place.within->freed_by);
  fail(freed ? "USE AFTER FREE" : "DATA RACE");
}

void keep_if_static(void* object, std::size_t size) noexcept {
  if (!is_static(object)) return;
  for (char& byte : std::span(static_cast<char*>(object), size)) overwritten_statics.add(&byte, byte);
}

void plain_access(void* object, std::size_t size, bool writes, const void* code) noexcept {
  if (!running || size == 0) return;
  if (address_of(object) < 4096) {
    record("uses", object, 0, code);
    fail("NULL POINTER");
  }
  // What is left is constant, or belongs to the C++ library.
  if (!is_allocated(object) && !is_static(object) && !is_on_a_stack(address_of(object))) return;
  if (writes) keep_if_static(object, size);
  if (!has_other_threads()) return;  // it cannot race, and building a runtime would take most of a run's time
  for (std::size_t offset = 0; offset < std::min(size, largest_tracked_copy); offset += sizeof(void*))
    check_access(locate(static_cast<char*>(object) + offset), writes, code);
}

/// One atomic operation. Orders are numbered as in `std::memory_order`.
class atomic_access {
 public:
  atomic_access(void* object, std::size_t size, const void* code) noexcept : object_(object), size_(size), code_(code) {
    if (running) {
      deliver_signal();
      step();
    }
    std::memcpy(&newest_, object, size);
    if (!running) return;
    location& place = locate(object);
    check_access(place, false, code);  // it conflicts with plain writes alone
    if (place.atomic == nullptr || place.atomic->newest != newest_) start_history(place);
    history_ = place.atomic;
  }

  std::uint64_t newest() const noexcept { return newest_; }

  std::uint64_t load(int order) const noexcept {
    using thread = rl::thread_info_base;
    static constexpr std::array by_order{&thread::atomic_load_relaxed, &thread::atomic_load_acquire,
                                         &thread::atomic_load_acquire, &thread::atomic_load_relaxed,
                                         &thread::atomic_load_acquire, &thread::atomic_load_seq_cst};
    if (!running) return newest_;
    const std::uint64_t value = history_->values.at((clocks().*by_order[index(order)])(&history_->order));
    record(value == newest_ ? "loads" : "loads a STALE value of", object_, value, code_);
    return value;
  }

  void store(std::uint64_t value, int order) const noexcept {
    using thread = rl::thread_info_base;
    static constexpr std::array by_order{&thread::atomic_store_relaxed, &thread::atomic_store_relaxed,
                                         &thread::atomic_store_relaxed, &thread::atomic_store_release,
                                         &thread::atomic_store_release, &thread::atomic_store_seq_cst};
    if (running) note("stores", (clocks().*by_order[index(order)])(&history_->order), value);
    std::memcpy(object_, &value, size_);
  }

  /// Gives the value that it replaced.
  std::uint64_t replace(std::uint64_t value, int order) const noexcept {
    using thread = rl::thread_info_base;
    static constexpr std::array by_order{&thread::atomic_rmw_relaxed, &thread::atomic_rmw_acquire,
                                         &thread::atomic_rmw_acquire, &thread::atomic_rmw_release,
                                         &thread::atomic_rmw_acq_rel, &thread::atomic_rmw_seq_cst};
    bool unseen = false;
    if (running) note("changes", (clocks().*by_order[index(order)])(&history_->order, unseen), value);
    std::memcpy(object_, &value, size_);
    return newest_;
  }

  std::uint64_t refuse(int order) const noexcept {
    if (!running) return newest_;
    if (order == static_cast<int>(std::memory_order_relaxed)) {
      clocks().atomic_load_relaxed_rmw(&history_->order);
    } else {
      clocks().atomic_load_acquire_rmw(&history_->order);
    }
    record("fails to change", object_, newest_, code_);
    return newest_;
  }

 private:
  static_assert(std::endian::native == std::endian::little);
  static std::size_t index(int order) noexcept { return static_cast<std::size_t>(order); }

  /// For an object that has been given its value by a plain write.
  void start_history(location& place) const noexcept {
    atomic_history& history = place.atomic != nullptr ? *std::construct_at(place.atomic) : histories.add();
    const unsigned first = clocks().atomic_init(&history.order);
    std::ranges::fill(history.order.history_[first].first_seen_order_, ~rl::timestamp_t{0});  // Relacy leaves it unset
    history.values[first] = history.newest = newest_;
    place.atomic = &history;
  }

  void note(const char* what, unsigned position, std::uint64_t value) const noexcept {
    keep_if_static(object_, size_);
    history_->values[position] = history_->newest = value;
    record(what, object_, value, code_);
  }

  void* object_;
  std::size_t size_;
  const void* code_;
  std::uint64_t newest_ = 0;
  atomic_history* history_ = nullptr;
};

rl::sync_var<most_threads>& sync_of(const void* key) noexcept {
  location& place = locate(key);
  if (place.sync == nullptr) place.sync = &syncs.add();
  return *place.sync;
}

}  // namespace

void release(const void* key) noexcept { sync_of(key).release(&clocks()); }
void acquire(const void* key) noexcept { sync_of(key).acquire(&clocks()); }

// A heavy fence and a compiler barrier order each other as two full fences would. That is weaker than Relacy's
// `systemwide_fence`, which would order a thread whose barrier is missing, though the compiler may have reordered it.
void heavy_fence() noexcept {
  step();
  light_fences.acquire(&clocks());
  heavy_fences.release(&clocks());
  record("makes a heavy fence", nullptr, 0, nullptr);
  dawdle();
}

MODEL_DEFINE("__tsan_atomic_signal_fence", void, light_fence, (int /*order*/)) {
  if (!running) return;
  light_fences.release(&clocks());
  heavy_fences.acquire(&clocks());
}

MODEL_DEFINE("__tsan_atomic_thread_fence", void, thread_fence, (int given)) {
  if (!running) return;
  step();
  auto& thread = static_cast<rl::thread_info<most_threads>&>(clocks());
  const auto order = static_cast<std::memory_order>(given);
  if (order == std::memory_order_seq_cst) thread.atomic_thread_fence_seq_cst(rl::ctx().seq_cst_fence_order_);
  if (order != std::memory_order_release) thread.atomic_thread_fence_acquire();
  if (order != std::memory_order_acquire) thread.atomic_thread_fence_release();
  record("makes a fence", nullptr, 0, __builtin_return_address(0));
}

void* allocate(std::size_t size, std::size_t alignment) noexcept {
  const std::size_t begin = (heap_used + alignment - 1) / alignment * alignment;
  heap_used = begin + std::max<std::size_t>(size, 1);
  require(heap_used <= heap.size(), "the model is too large for the checker's heap");
  allocations.add(address_of(&heap[begin]));
  return &heap[begin];
}

bool is_allocated(const void* memory) noexcept { return address_of(memory) - address_of(heap.data()) < heap.size(); }

void deallocate(void* memory, const void* code) noexcept {
  locate(memory);
  allocation& block = allocation_of(memory);
  for (location* each = block.locations; each != nullptr; each = each->next_within) check_access(*each, true, code);
  block.freed_by = code;
}

void reset_memory() noexcept {
  for (const location& each : locations.items()) *each.entry = nullptr;
  const std::span<old_byte> bytes = overwritten_statics.items();
  std::for_each(bytes.rbegin(), bytes.rend(), [](const old_byte& byte) { *byte.where = byte.value; });
  heap_used = 0;
  allocations.clear();
  locations.clear();
  histories.clear();
  syncs.clear();
  overwritten_statics.clear();
  light_fences.iteration_begin();
  heavy_fences.iteration_begin();
}

// The guard of a function's static variable. Its first byte says that the variable is made, and its second that a
// thread is making it.
MODEL_WRAP("__cxa_guard_acquire", int, enter_guard, (char* guard)) {
  while (guard[1] != 0) block(guard, false);
  if (guard[0] == 0) return guard[1] = 1;
  if (running) acquire(guard);
  return 0;
}
MODEL_WRAP("__cxa_guard_release", void, leave_guard, (char* guard)) {
  atomic_access(guard, 1, __builtin_return_address(0)).store(1, static_cast<int>(std::memory_order_release));
  guard[1] = 0;
  if (!running) return;
  release(guard);
  wake_all(guard);
}
MODEL_WRAP("__cxa_atexit", int, at_exit, ()) { return 0; }

// The rest of the interface that -fsanitize=thread compiles to. NOLINTBEGIN(bugprone-macro-parentheses)
// clang-format off
#define MODEL_PLAIN(name, size, writes)                                   \
  MODEL_DEFINE("__tsan_" #name, void, on_##name, (void* object)) {        \
    plain_access(object, size, writes, __builtin_return_address(0));      \
  }
#define MODEL_PLAIN_OF_SIZE(size)                                                                    \
  MODEL_PLAIN(read##size, size, false) MODEL_PLAIN(unaligned_read##size, size, false)                \
  MODEL_PLAIN(write##size, size, true) MODEL_PLAIN(unaligned_write##size, size, true)
MODEL_PLAIN_OF_SIZE(1) MODEL_PLAIN_OF_SIZE(2) MODEL_PLAIN_OF_SIZE(4) MODEL_PLAIN_OF_SIZE(8) MODEL_PLAIN_OF_SIZE(16)
MODEL_PLAIN(vptr_read, 8, false) MODEL_PLAIN(vptr_update, 8, true)

#define MODEL_ATOMIC(bits, name, parameters, result)                                                 \
  MODEL_DEFINE("__tsan_atomic" #bits "_" #name, word##bits, on_##name, parameters) {                 \
    const atomic_access access(object, bits / 8, __builtin_return_address(0));                       \
    return static_cast<word##bits>(result);                                                          \
  }
#define MODEL_CHANGE(bits, name, result)                                                             \
  MODEL_ATOMIC(bits, name, (word##bits* object, word##bits value, int order),                        \
               access.replace(static_cast<word##bits>(result), order))
#define MODEL_ATOMIC_OF_SIZE(bits)                                                                   \
  using word##bits = std::uint##bits##_t;                                                            \
  MODEL_ATOMIC(bits, load, (word##bits* object, int order), access.load(order))                      \
  MODEL_ATOMIC(bits, store, (word##bits* object, word##bits value, int order), (access.store(value, order), 0)) \
  MODEL_ATOMIC(bits, compare_exchange_val, (word##bits* object, word##bits expected, word##bits value, int order, int otherwise), \
               access.newest() == expected ? access.replace(value, order) : access.refuse(otherwise)) \
  MODEL_CHANGE(bits, exchange, value)                                                                \
  MODEL_CHANGE(bits, fetch_add, access.newest() + value) MODEL_CHANGE(bits, fetch_sub, access.newest() - value) \
  MODEL_CHANGE(bits, fetch_and, access.newest() & value) MODEL_CHANGE(bits, fetch_or, access.newest() | value)  \
  MODEL_CHANGE(bits, fetch_xor, access.newest() ^ value)
MODEL_ATOMIC_OF_SIZE(8) MODEL_ATOMIC_OF_SIZE(16) MODEL_ATOMIC_OF_SIZE(32) MODEL_ATOMIC_OF_SIZE(64)

#define MODEL_COPY(name)                                                                             \
  MODEL_DEFINE("__tsan_" #name, void*, on_##name, (void* to, void* from, std::size_t size)) {        \
    plain_access(from, size, false, __builtin_return_address(0));                                    \
    plain_access(to, size, true, __builtin_return_address(0));                                       \
    return std::memmove(to, from, size);                                                             \
  }
MODEL_COPY(memcpy) MODEL_COPY(memmove)

MODEL_DEFINE("__tsan_init", void, on_start, ()) {}
// clang-format on
// NOLINTEND(bugprone-macro-parentheses)

MODEL_DEFINE("__tsan_memset", void*, on_memset, (void* to, int value, std::size_t size)) {
  plain_access(to, size, true, __builtin_return_address(0));
  return std::memset(to, value, size);
}

}  // namespace model
