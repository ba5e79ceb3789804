// The layout of a trace file, shared by the recorder and by plait-trace. docs/tracing.md describes it.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace plait::detail::trace_format {

static_assert(std::endian::native == std::endian::little, "structures are written as they lie in memory");

constexpr std::array<char, 8> magic{'p', 'l', 'a', 'i', 't', 't', 'r', 'c'};
constexpr std::uint32_t version = 1;

struct file_header {
  std::array<char, 8> magic;
  std::uint32_t version;
  std::uint32_t process;
  std::uint64_t begin;  // in ticks; the trace is incomplete before this
};

enum class block_type : std::uint32_t { clock = 1, site, events, end };

struct block_header {
  block_type type;
  std::uint32_t size;  // of what follows
};

/// One moment on both clocks.
struct clock_block {
  std::uint64_t ticks;
  std::uint64_t nanoseconds;
};

/// The file's name follows. The one whose id is `root_site` has the folder of plait's own sources in its place.
struct site_block {
  std::uint64_t id;
  std::uint64_t line;
};

constexpr std::uint64_t root_site = 1;

/// Slots follow.
struct events_block {
  std::uint32_t thread;  // zero for events that belong to no worker
  std::uint32_t runtime;
  std::uint64_t dropped_before;
};

struct end_block {
  std::uint64_t ticks;
  std::uint64_t dropped;
};

enum class event_kind : std::uint8_t {  // subject; detail; what follows
  spawn = 1,                            // task; -; origin
  ready,                                // task; wait_reason, `yielded` or `yielded_on_request`; awaits
  run,                                  // task; processor; origin
  stop,                                 // task; wait_reason, which is `none` unless it has parked
  end,                                  // task
  enter_syscall,
  exit_syscall,
  handoff,        // thread; processor
  preempt,        // thread; processor
  regain,         // thread; processor
  steal,          // victim; processor
  name,           // task; length; text
  begin_region,   // task; length; text
  end_region,     // task
  found,          // task; wait_reason, or `yielded` if it is runnable; origin, and awaits
  found_running,  // task; processor; origin, and then a slot with the thread and the runtime
  follow,         // task, which has waited, and goes on after this thread's last one with no `ready`; -; awaits
  depth,          // -; that of the thread's next `name`, `begin_region` or `run`, in branches of `when_all`
  end_name        // task, whose name was a branch's, or which was a job inside another task
};

/// Details of `ready`, beside the wait reasons.
constexpr unsigned yielded = 16;
constexpr unsigned yielded_on_request = 17;  // it yielded because it was asked to

/// An event, or a part of what follows one.
struct slot {
  std::uint64_t first;
  std::uint64_t second;
};

/// Awaits are the ids of sites, innermost first, two in a slot. Zero stands for none.
constexpr std::size_t most_awaits = 12;
constexpr unsigned largest_detail = 1023;

constexpr std::size_t longest_text = 31 * sizeof(slot);
constexpr std::size_t slots_for(std::size_t bytes) noexcept { return (bytes + sizeof(slot) - 1) / sizeof(slot); }

/// The second word of an event. The first is its time.
struct event_head {
  event_kind kind;
  unsigned more = 0;  // slots that follow
  unsigned detail = 0;
  std::uint64_t subject = 0;

  constexpr std::uint64_t pack() const noexcept {
    return static_cast<std::uint64_t>(kind) | more << 5 | detail << 10 | subject << 20;
  }
  static constexpr event_head unpack(std::uint64_t word) noexcept {
    return {static_cast<event_kind>(word & 31), static_cast<unsigned>(word >> 5 & 31),
            static_cast<unsigned>(word >> 10 & 1023), word >> 20};
  }
  constexpr bool has_origin() const noexcept {
    using enum event_kind;
    return kind == spawn || kind == run || kind == found || kind == found_running;
  }
  /// Of the slots that follow, the first that holds awaits; `more` if none does.
  constexpr unsigned first_await() const noexcept {
    using enum event_kind;
    if (kind == ready || kind == follow) return 0;
    return kind == found && more != 0 ? 1 : more;
  }
};

/// An origin is a slot with the spawn site, and then the parent and these flags.
namespace origin {
constexpr std::uint64_t body = 1;          // it runs in its parent's place, as the body of a scope does
constexpr std::uint64_t first_run = 2;     // of a task that may have had no `spawn` event
constexpr std::uint64_t no_processor = 4;  // its thread has no processor
constexpr std::uint64_t in_syscall = 8;
constexpr int parent_shift = 20;
}  // namespace origin

}  // namespace plait::detail::trace_format
