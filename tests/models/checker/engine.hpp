// What the parts of the checker share. None of them is instrumented.
#pragma once

#include "checker.hpp"

#include <array>
#include <cstddef>
#include <ctime>

// Defines the function that instrumented code calls by the name `symbol`.
#define MODEL_DEFINE(symbol, result, name, parameters) \
  result name parameters asm(symbol);                  \
  result name parameters

// Stands in for a library function. CMakeLists.txt finds these, and has the linker divert the calls.
#define MODEL_WRAP(symbol, result, name, parameters) MODEL_DEFINE("__wrap_" symbol, result, name, parameters)

namespace model {

constexpr int most_threads = 10;
constexpr std::size_t stack_size = std::size_t{64} << 10;  // of Relacy's fibers

template <class T>
using per_thread = std::array<T, most_threads>;

// threads.cpp

/// False outside a run, where memory is left alone.
extern bool running;

/// Runs `body` once for each number from `first` to `last`. A failure ends the program.
void explore(void (*body)(), std::uint64_t first, std::uint64_t last);
std::size_t this_thread() noexcept;
/// Whether the run has started any thread yet.
bool has_other_threads() noexcept;
bool is_on_a_stack(std::uintptr_t address) noexcept;

/// A point at which other threads may run.
void step() noexcept;
/// Within its next few steps, the thread loses its CPU for a long time.
void stall_soon() noexcept;
/// Sleeps until a `wake` for `key`. False if it is `timed`, and the time ran out.
bool block(const void* key, bool timed) noexcept;
bool is_blocked(std::size_t thread) noexcept;
bool has_ended(std::size_t thread) noexcept;
void wake_one(const void* key) noexcept;
void wake_all(const void* key) noexcept;

// memory.cpp

/// What came before a `release` of a key happens before what follows a later `acquire` of it.
void release(const void* key) noexcept;
void acquire(const void* key) noexcept;
void heavy_fence() noexcept;
/// For memory from the run's own heap, which is never used twice in one run.
void* allocate(std::size_t size, std::size_t alignment) noexcept;
bool is_allocated(const void* memory) noexcept;
void deallocate(void* memory, const void* code) noexcept;
void reset_memory() noexcept;

// process.cpp

/// May call the handler of the thread's timer.
void deliver_signal() noexcept;
void destroy_thread_locals() noexcept;
void reset_process() noexcept;

// descriptors.cpp

constexpr std::int64_t one_second = 1'000'000'000;
constexpr std::int64_t no_deadline = INT64_MAX;
constexpr std::int64_t to_nanos(const timespec& time) noexcept { return time.tv_sec * one_second + time.tv_nsec; }

/// Like `block`, with a deadline. The clock never reaches one that is a second or more away.
bool block_until(const void* key, std::int64_t deadline) noexcept;
void reset_descriptors() noexcept;

// main.cpp

/// Adds to the history that a failure prints. `code` is a return address, or null.
void record(const char* what, const void* object, std::uint64_t value, const void* code) noexcept;
void begin_history(std::uint64_t run) noexcept;

}  // namespace model
