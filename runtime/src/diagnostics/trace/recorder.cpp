#include "diagnostics/trace/recorder.hpp"

#include <sys/mman.h>

#include <plait/runtime/errors.hpp>
#include <plait/runtime/lowlevel/after_fork.hpp>
#include <plait/runtime/lowlevel/backoff.hpp>

#include "diagnostics/observers.hpp"
#include "probes/probes.hpp"

#include <cerrno>
#include <fstream>

namespace plait::detail::recorder {
namespace {

using trace_format::event_head;
using trace_format::slot;

/// `close` and `replace` wake the collector under the lock, once in dozens of chunks: the callers in a signal handler
/// have no later moment for it.
struct chunk_pool {
  bool active = false;
  bool overwrite = false;
  std::span<trace_chunk> memory;
  std::size_t touched = 0;
  chunk_list spare;  // the last to be used first, so that few pages are touched
  chunk_list full;
  std::size_t full_count = 0;
  std::size_t open_count = 0;
  std::uint64_t last_serial = 0;
  std::uint64_t last_opened = 0;
  std::uint64_t dropped = 0;
  std::uint64_t overwritten_until = 0;
  trace_chunk* shared = nullptr;
  std::uint64_t shared_dropped = 0;

  void close(trace_chunk* chunk, event_count& collector) noexcept {
    if (chunk == nullptr) return;
    chunk->serial = ++last_serial;
    chunk->closed_at = ticks();
    full.push_back(*chunk);
    --open_count;
    if (++full_count == std::min<std::size_t>(memory.size() / 4, 64) && !overwrite) collector.signal();
  }

  trace_chunk* vacant() noexcept {
    if (!spare.empty()) return spare.pop_front();
    if (touched < memory.size()) return &memory[touched++];
    if (!overwrite || full.empty()) return nullptr;
    --full_count;
    overwritten_until = full.front()->closed_at;
    return full.pop_front();
  }

  /// Closes `filled` and returns its successor. Null if there is none, and the event is dropped.
  trace_chunk* replace(trace_chunk* filled, trace_format::events_block source, std::uint64_t& dropped_here,
                       event_count& collector) noexcept {
    const bool first = open_count == 0;
    close(filled, collector);
    if (!active) return nullptr;
    trace_chunk* chunk = vacant();
    if (chunk == nullptr) {
      ++dropped;
      ++dropped_here;
      return nullptr;
    }
    ++open_count;
    if (first && !overwrite) collector.signal();
    chunk->serial = chunk->used = 0;
    chunk->source = source;
    chunk->source.dropped_before = std::exchange(dropped_here, 0);
    return chunk;
  }
};

constinit guarded<chunk_pool> the_pool;
constinit event_count collector_news;

[[gnu::constructor]] void mend_recorder_after_fork() {
  lowlevel::after_fork([] {
    observation = 0;
    *the_pool.seize() = {};
  });
}

bool kernel_counts_cycles() {
  std::string source;
  std::ifstream("/sys/devices/system/clocksource/clocksource0/current_clocksource") >> source;
  return source == "tsc";
}

}  // namespace

constinit std::atomic<bool> counts_cycles{false};

trace_format::clock_block read_both_clocks() noexcept {
  // The thread may be descheduled between two readings, so the tightest of a few tries counts.
  trace_format::clock_block best{};
  std::uint64_t least = UINT64_MAX;
  for (int tries = 0; tries < 3; ++tries) {
    const std::uint64_t before = ticks();
    const auto now = static_cast<std::uint64_t>(monotonic_now());
    const std::uint64_t after = ticks();
    if (after - before >= least) continue;
    least = after - before;
    best = {after, now};
  }
  return best;
}

void record_shared(event_head head, const slot* more) noexcept {
  const auto pool = the_pool.lock();
  if (pool->shared == nullptr || pool->shared->used + head.more >= trace_chunk::capacity)
    pool->shared = pool->replace(pool->shared, {}, pool->shared_dropped, collector_news);
  if (pool->shared != nullptr) append(*pool->shared, head, more);
}

bool refill(event_head head, const slot* more) noexcept {
  if (current.self == nullptr) {
    record_shared(head, more);
    return false;
  }
  watched_thread& own = this_watched_thread;
  const trace_format::events_block source{static_cast<std::uint32_t>(own.self->hold().thread_id()),
                                          static_cast<std::uint32_t>(own.self->shared().serial()), 0};
  const auto pool = the_pool.lock();
  trace_chunk* fresh = pool->replace(own.chunk.exchange(nullptr), source, own.dropped, collector_news);
  own.flight_chunk = pool->overwrite ? ++pool->last_opened : 0;
  own.chunk.store(fresh, std::memory_order_release);
  return fresh != nullptr;
}

void retire(watched_thread& own) noexcept {
  const auto pool = the_pool.lock();
  pool->close(own.chunk.exchange(nullptr), collector_news);
}

void start(std::size_t memory, bool overwrite) {
  prepare_fences();
  [[maybe_unused]] static const bool once = counts_cycles = kernel_counts_cycles();
  const std::size_t count = memory / sizeof(trace_chunk);
  void* mapped = mmap(nullptr, count * sizeof(trace_chunk), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw_error({errno, std::system_category()}, "starting the trace: mapping its memory");
  const thread_list threads;
  {
    const auto pool = the_pool.lock();
    threads.for_each([](watched_thread& each) { each.dropped = 0; });
    pool->memory = {static_cast<trace_chunk*>(mapped), count};
    pool->spare = pool->full = {};
    pool->touched = pool->full_count = pool->dropped = pool->shared_dropped = pool->overwritten_until = 0;
    pool->overwrite = overwrite;
    pool->active = true;
  }
  set_tracing(true);
  heavy_fence();
  // See note_interruption().
  threads.for_each([](watched_thread& each) { each.context->yield_requested.store(true, std::memory_order_relaxed); });
}

void stop() noexcept {
  set_tracing(false);
  {
    const auto pool = the_pool.lock();
    pool->active = false;
  }
  close_chunks();
}

void discard() noexcept {
  const std::span memory = the_pool.lock()->memory;
  munmap(memory.data(), memory.size_bytes());
}

void close_chunks() noexcept {
  const thread_list threads;
  chunk_list taken;
  threads.for_each([&](watched_thread& each) {
    if (trace_chunk* chunk = each.chunk.exchange(nullptr)) taken.push_back(*chunk);
  });
  heavy_fence();
  threads.for_each([](const watched_thread& each) {
    // A busy worker's flag is up much of the time, and stays up if this thread has just displaced it.
    for (lowlevel::backoff waiting; each.writing.load(std::memory_order_acquire);) waiting.pause();
  });
  const auto pool = the_pool.lock();
  while (trace_chunk* chunk = taken.pop_front()) pool->close(chunk, collector_news);
  pool->close(std::exchange(pool->shared, nullptr), collector_news);
}

chunk_list take_full() noexcept {
  const auto pool = the_pool.lock();
  pool->full_count = 0;
  return std::exchange(pool->full, {});
}

void give_back(trace_chunk& chunk) noexcept {
  const auto pool = the_pool.lock();
  pool->spare.push_front(chunk);
}

std::vector<trace_chunk> copy_full(std::uint64_t since) {
  const auto [count, newest] = [] {
    const auto pool = the_pool.lock();
    return std::pair(pool->full_count, pool->last_serial);
  }();
  std::vector<trace_chunk> copies;
  copies.reserve(count);
  // The lock is held for one chunk at a time, so the last one may have been overwritten since.
  const trace_chunk* last = nullptr;
  for (std::uint64_t last_serial = 0; last_serial < newest;) {
    const auto pool = the_pool.lock();
    last = last != nullptr && last->serial == last_serial ? chunk_list::after(*last) : pool->full.front();
    if (last == nullptr || last->serial > newest) break;
    last_serial = last->serial;
    if (last->closed_at >= since) copies.push_back(*last);
  }
  return copies;
}

status present_status() noexcept {
  const auto pool = the_pool.lock();
  return {pool->open_count + pool->full_count != 0, pool->dropped, pool->overwritten_until};
}

event_count& news() noexcept { return collector_news; }

}  // namespace plait::detail::recorder
