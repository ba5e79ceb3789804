// The trace's memory: a fixed pool of chunks. Recording an event never allocates, logs or waits for the file.
//
// Each worker appends to a chunk of its own with plain stores, while its `writing` flag is up. To take that chunk away,
// a collector clears the worker's pointer, issues a heavy fence, and waits for the flag to drop. Other threads, and the
// timer signal's handler, share one chunk under the pool's lock.
#pragma once

#include "diagnostics/thread_list.hpp"
#include "diagnostics/trace/trace_format.hpp"

#include <span>

namespace plait::detail {

struct trace_chunk : lowlevel::list_links {
  static constexpr std::size_t capacity = 1020;

  std::span<const trace_format::slot> contents() const noexcept { return std::span(slots).first(used); }

  std::uint64_t serial;  // its place among the full chunks; zero while it is none
  std::uint64_t closed_at;
  std::size_t used;
  trace_format::events_block source;
  std::array<trace_format::slot, capacity> slots;
};

using chunk_list = lowlevel::intrusive_list<trace_chunk>;

inline std::uint64_t trace_id(const task_record* task) noexcept { return reinterpret_cast<std::uintptr_t>(task) >> 4; }

inline trace_format::slot trace_origin(std::source_location site, const task_record* parent,
                                       std::uint64_t flags) noexcept {
  return {std::bit_cast<std::uint64_t>(site), trace_id(parent) << trace_format::origin::parent_shift | flags};
}

/// The awaits of an event.
class await_slots {
 public:
  /// False once it is full.
  bool add(std::source_location await) noexcept {
    trace_format::slot& last = slots_[count_ / 2];
    (count_ % 2 == 0 ? last.first : last.second) = std::bit_cast<std::uint64_t>(await);
    return ++count_ < trace_format::most_awaits;
  }
  const trace_format::slot* data() const noexcept { return slots_.data(); }
  unsigned size() const noexcept { return (count_ + 1) / 2; }

 private:
  std::array<trace_format::slot, trace_format::most_awaits / 2> slots_{};
  unsigned count_ = 0;
};

/// Passes `use` the head and the slots of an event that carries text, which is cut to the longest that fits.
template <class Use>
void with_text_event(trace_format::event_kind kind, const task_record* task, std::string_view text, Use use) {
  std::array<trace_format::slot, trace_format::slots_for(trace_format::longest_text)> slots;  // NOLINT(*-member-init)
  text = text.substr(0, trace_format::longest_text);
  const std::size_t count = trace_format::slots_for(text.size());
  if (count != 0) slots[count - 1] = {};
  text.copy(reinterpret_cast<char*>(slots.data()), text.size());
  use({kind, static_cast<unsigned>(count), static_cast<unsigned>(text.size()), trace_id(task)}, slots.data());
}

namespace recorder {

[[gnu::visibility("hidden")]] extern std::atomic<bool> counts_cycles;

/// The cycle counter where the kernel trusts it to agree between cores, and else the steady clock.
inline std::uint64_t ticks() noexcept {
#if defined(__x86_64__)
  if (counts_cycles.load(std::memory_order_relaxed)) [[likely]]
    return __builtin_ia32_rdtsc();
#endif
  return static_cast<std::uint64_t>(monotonic_now());
}

/// Keeps the next `ticks` from being read ahead of the loads before it.
inline void order_ticks() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_lfence();
#endif
}

trace_format::clock_block read_both_clocks() noexcept;

inline void append(trace_chunk& to, trace_format::event_head head, const trace_format::slot* more) noexcept {
  trace_format::slot* at = &to.slots[to.used];
  to.used += 1 + head.more;
  __builtin_prefetch(reinterpret_cast<char*>(at) + 256, 1);
  at[0] = {ticks(), head.pack()};
  for (unsigned i = 0; i < head.more; ++i) at[1 + i] = more[i];
}

/// From any thread, and async-signal-safe in the timer signal's handler.
void record_shared(trace_format::event_head head, const trace_format::slot* more = nullptr) noexcept;

/// Gives the calling worker a fresh chunk. False if the event has been dealt with instead.
bool refill(trace_format::event_head head, const trace_format::slot* more) noexcept;

/// From any thread, but not from a signal handler.
[[gnu::always_inline]] inline void record(trace_format::event_head head,
                                          const trace_format::slot* more = nullptr) noexcept {
  watched_thread& own = this_watched_thread;
  for (;;) {
    own.writing.store(true, std::memory_order_release);
    light_fence();  // pairs with the heavy one in close_chunks()
    trace_chunk* chunk = own.chunk.load(std::memory_order_relaxed);
    const bool fits = chunk != nullptr && chunk->used + head.more < trace_chunk::capacity;
    if (fits) [[likely]]
      append(*chunk, head, more);
    own.writing.store(false, std::memory_order_release);
    if (fits || !refill(head, more)) return;
  }
}

/// For a worker's thread as it ends, with the `thread_list` held.
void retire(watched_thread& own) noexcept;

// The rest is for one collector at a time.

/// With `overwrite`, the oldest events make room for new ones. Throws `std::system_error`.
void start(std::size_t memory, bool overwrite);
/// Ends the recording. The full chunks stay until `discard`.
void stop() noexcept;
void discard() noexcept;

/// Counts the chunks that are being filled as full.
void close_chunks() noexcept;
/// Takes the full chunks, oldest first, which must be given back.
chunk_list take_full() noexcept;
void give_back(trace_chunk& chunk) noexcept;
/// Copies those that were closed after `since`, and leaves them.
std::vector<trace_chunk> copy_full(std::uint64_t since);

struct status {
  bool any_unwritten;
  std::uint64_t dropped;
  std::uint64_t overwritten_until;  // in ticks
};
status present_status() noexcept;

/// Signalled when a batch of chunks is full, or when one has been opened after a time with none.
event_count& news() noexcept;

}  // namespace recorder
}  // namespace plait::detail
