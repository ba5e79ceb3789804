#include "probes/probes.hpp"

#include <plait/runtime/trace.hpp>

#include "diagnostics/awaits.hpp"
#include "diagnostics/observers.hpp"
#include "diagnostics/stats.hpp"
#include "diagnostics/trace/recorder.hpp"
#include "diagnostics/watchdog.hpp"
#include "task/tasks.hpp"

namespace plait {
namespace detail {
namespace {

using trace_format::event_kind;
namespace origin = trace_format::origin;

// `observation` is minus the sum of these.
constexpr int tracing_weight = 1;
constexpr int stall_watcher_weight = 2;

bool tracing() noexcept { return (observation.load(std::memory_order_relaxed) & tracing_weight) != 0; }

unsigned reason_bits(std::uint32_t seen) noexcept { return static_cast<unsigned>(status::reason_in(seen)); }

/// The record may have been reused by now, for anything, but the pool's memory stays mapped. A wrong reason is put
/// right by the task's `ready` event.
[[gnu::no_sanitize_thread]] std::uint32_t peek_status(const task_record* task) noexcept {
  return *static_cast<const volatile std::uint32_t*>(&task->status_word);
}

/// A plain job's traits belong to whoever claims it, unless it is a child, which has no handle.
std::uint8_t traits_of(task_record& task) noexcept {
  constexpr std::uint32_t contested = status::plain | status::root;
  return (task.status().load(std::memory_order_relaxed) & contested) == contested ? traits::plain : task.traits;
}

trace_format::slot origin_of(const task_record& task, std::uint8_t known_traits, std::uint64_t flags) noexcept {
  return trace_origin(task.site.get(), (known_traits & traits::child) != 0 ? parent_of(task) : nullptr,
                      flags | ((known_traits & traits::body) != 0 ? origin::body : 0));
}

/// For a task that has waited, and that only this thread can run or queue.
void trace_with_awaits(event_kind kind, unsigned detail, const task_record& task) noexcept {
  await_slots awaits;
  for_each_parked_await(task.resume,
                        [&](std::source_location await, const void* /*frame*/) { return awaits.add(await); });
  recorder::record({kind, awaits.size(), detail, trace_id(&task)}, awaits.data());
}

/// A task that has only ever yielded may go on in a coroutine that has not begun, and so has no await.
bool has_waited(task_record& task) noexcept { return reason_bits(task.status().load(std::memory_order_relaxed)) != 0; }

void trace_ready(task_record& task, ready_cause cause) noexcept {
  const std::uint8_t known = traits_of(task);
  if ((known & traits::child) != 0 && static_cast<child_record&>(task).has_strand)
    return recorder::record({event_kind::ready, 0, static_cast<unsigned>(wait_reason::lock), trace_id(&task)});
  if ((known & traits::started) == 0) {
    if ((task.traits & traits::joined_unstarted) != 0) return;  // its joiner is putting it back in a queue
    const trace_format::slot from = origin_of(task, known, 0);
    return recorder::record({event_kind::spawn, 1, 0, trace_id(&task)}, &from);
  }
  if (cause == ready_cause::call_made)
    return trace_with_awaits(event_kind::ready, static_cast<unsigned>(wait_reason::network), task);
  unsigned detail = reason_bits(task.status().load(std::memory_order_relaxed));
  if (cause == ready_cause::woken && has_waited(task)) return trace_with_awaits(event_kind::ready, detail, task);
  if (cause == ready_cause::yielded)
    detail = current.yield_requested.load(std::memory_order_relaxed) ? trace_format::yielded_on_request
                                                                     : trace_format::yielded;
  recorder::record({event_kind::ready, 0, detail, trace_id(&task)});
}

void trace_change_of_holder(event_kind kind, pid_t thread, int processor) noexcept {
  if (tracing())
    recorder::record_shared({kind, 0, static_cast<unsigned>(processor), static_cast<std::uint64_t>(thread)});
}

void trace_text(event_kind kind, const task_record* task, std::string_view text) noexcept {
  with_text_event(kind, task, text,
                  [](trace_format::event_head head, const auto* more) { recorder::record(head, more); });
}

/// The task in whose place it runs, or null.
task_record* stood_for(task_record& task) noexcept {
  // Atomic: see group_of().
  return (std::atomic_ref(task.traits).load(std::memory_order_relaxed) & traits::body) != 0 ? parent_of(task) : nullptr;
}

/// Records how many branches of `when_all` are around what follows: `more`, and those that `task` is in, with the tasks
/// in whose place it runs.
void trace_depth(task_record* task, std::uint64_t more = 0) noexcept {
  for (; task != nullptr; task = stood_for(*task)) {
    if ((task->status().load(std::memory_order_relaxed) & status::forks) != 0) more += task->extras->depths.present;
  }
  const auto depth = static_cast<unsigned>(std::min<std::uint64_t>(more, trace_format::largest_detail));
  if (depth != 0) recorder::record({event_kind::depth, 0, depth});
}

/// The runner of a fork is no part of the regions and names of the branch that its parent is in meanwhile.
void trace_runner_depth(const lowlevel::children& group) noexcept {
  if (!group.runs_beside_parent()) return;
  task_record& owner = group.parent();
  std::uint64_t depth = 0;
  {
    const lowlevel::spin_guard guard(owner);
    if (const fork_join* fork = open_fork_of(*owner.extras, group)) depth = fork->depth();
  }
  if (depth != 0) trace_depth(stood_for(owner), depth);
}

/// A flight recorder forgets the event that named a task, so a task says its name again in each new chunk it runs in.
void repeat_name(task_record& task) noexcept {
  const std::uint64_t chunk = this_watched_thread.flight_chunk;
  if (chunk == 0) return;
  for (task_record* each = &task; each != nullptr; each = stood_for(*each)) {
    {
      const lowlevel::spin_guard guard(*each);  // a child that runs in its place may be naming it
      task_extras* extras = each->extras;
      if (extras == nullptr || !extras->name) continue;
      if (std::exchange(extras->named_in_chunk, chunk) == chunk) return;
    }
    if (const auto name = own_name(*each)) trace_text(event_kind::name, each, *name);
    return;
  }
}

void count_run() noexcept {
  add_unshared(this_watched_thread.runs, 1);
  watchdog::note_activity();
}

}  // namespace

constinit std::atomic<int> observation{0};
constinit thread_local int until_sample = 0;

void set_tracing(bool on) noexcept { observation -= on ? tracing_weight : -tracing_weight; }
void add_stall_watchers(int change) noexcept { observation -= change * stall_watcher_weight; }

void observe_ready(task_record& task, ready_cause cause) noexcept {
  if (task.runtime_id().load(std::memory_order_relaxed) == 0) {  // a thread that waits
    until_sample = std::max(until_sample, 0);
    return;
  }
  if (until_sample < 0) begin_sample(task);
  if (tracing()) trace_ready(task, cause);
}

void observe_run(task_record& task) noexcept {
  count_run();
  if (!tracing()) return;
  const holder& self = current.self->hold();
  const std::uint8_t known = traits_of(task);
  const bool first = (known & (traits::started | traits::child)) == traits::child;
  const trace_format::slot from =
      origin_of(task, known, (first ? origin::first_run : 0) | (self.has_processor() ? 0 : origin::no_processor));
  if ((known & traits::started) != 0) repeat_name(task);
  if (first) trace_runner_depth(*group_of(task));
  recorder::record({event_kind::run, 1, static_cast<unsigned>(self.last_processor()->index()), trace_id(&task)}, &from);
}

void observe_stop(const task_record* task) noexcept {
  if (!tracing()) return;
  task_record* const next = current.successor;
  if (next != nullptr && has_waited(*next)) trace_with_awaits(event_kind::follow, 0, *next);
  if (current.task == nullptr) return recorder::record({event_kind::end, 0, 0, trace_id(task)});
  const std::uint32_t seen = peek_status(task);
  recorder::record({event_kind::stop, 0, (seen & status::parked) != 0 ? reason_bits(seen) : 0, trace_id(task)});
}

void note_interruption() noexcept {
  if (tracing()) recorder::record({event_kind::stop});
}

void observe_syscall(bool entering) noexcept {
  count_run();
  if (tracing()) recorder::record({entering ? event_kind::enter_syscall : event_kind::exit_syscall});
}

void note_transfer() noexcept {
  if (tracing()) recorder::order_ticks();
}

void note_steal(int victim, int thief) noexcept {
  note_transfer();
  if (tracing()) recorder::record({event_kind::steal, 0, static_cast<unsigned>(thief), static_cast<unsigned>(victim)});
}

void note_name(const task_record& task, std::string_view name) noexcept {
  if (!tracing()) return;
  trace_depth(current.task);
  trace_text(event_kind::name, &task, name);
}

void note_name_end(const task_record& task) noexcept {
  if (tracing()) recorder::record({event_kind::end_name, 0, 0, trace_id(&task)});
}

void note_loss(pid_t thread, int processor, bool blocked) noexcept {
  trace_change_of_holder(blocked ? event_kind::handoff : event_kind::preempt, thread, processor);
}

void note_gain(pid_t thread, int processor) noexcept { trace_change_of_holder(event_kind::regain, thread, processor); }

}  // namespace detail

bool is_tracing() noexcept { return detail::tracing(); }

[[gnu::noinline]] trace_region::trace_region(std::string_view name) noexcept
    : recorded_(detail::tracing() && detail::current.task != nullptr) {
  if (!recorded_) return;
  detail::trace_depth(detail::current.task);
  detail::trace_text(detail::event_kind::begin_region, detail::current.task, name);
}

[[gnu::noinline]] trace_region::~trace_region() {
  if (recorded_ && detail::tracing())
    detail::recorder::record({detail::event_kind::end_region, 0, 0, detail::trace_id(detail::current.task)});
}

}  // namespace plait
