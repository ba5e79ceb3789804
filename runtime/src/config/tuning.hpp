// The constants that were chosen by measurement. A ratio that has one use stands there, with its reason.
// docs/performance.md has what each heuristic gains.
//
// Durations of preemption are multiples of the runtime's time slice, which the user may set.
#pragma once

#include "os/clock.hpp"

#include <cstddef>

namespace plait::detail::tuning {

constexpr int max_procs = 1024;

// Preemption.

/// What a task may compute while woken work waits, and the period of the precise timer. A short request waits for one
/// or two ticks, and each costs up to 25 µs in a virtual machine.
constexpr nanos default_time_slice = 200 * microsecond;
/// What it may compute while only other work waits, in slices. Less would preempt ordinary 1 ms jobs for each other.
constexpr int patient_slices = 10;
/// A class of work that others go ahead of has a turn once it has been passed over for this many slices. Woken work
/// cuts that turn to the second number.
constexpr int slices_before_turn = 5;
constexpr int slices_in_short_turn = 2;
/// Each turn of a preempted thread is this many times its last.
constexpr int turn_growth = 8;
/// How many threads a processor may have preempted before the slice grows, with the square of their number. A server
/// at half load seldom has more, even if its requests fork.
constexpr int threads_at_first_slice = 8;
/// How long the coarse timer may take to fire.
constexpr nanos longest_kernel_tick = 10 * millisecond;
/// How often the pacer wakes. It costs 4% of a core, and halves the p99 where perf events are refused.
constexpr nanos pacer_period = 700 * microsecond;
/// Each time that a long task holds woken work up, the workers' timers run for this much longer, up to the second.
constexpr nanos timers_per_delay = 20 * millisecond;
constexpr nanos long_task_memory = 500 * millisecond;
/// What an earlier job of a submission must outlast before one more is started, times the square of the excess.
constexpr nanos admission_delay = 5 * millisecond;
/// A thread that has slept for longer than this between two spawns begins a new submission.
constexpr nanos submission_pause = 100 * microsecond;

// Blocking.

/// The monitor's usual interval, and the one while unmarked calls have been blocking. A look costs about 16 µs.
constexpr nanos monitor_interval = millisecond;
constexpr nanos quick_monitor_interval = 100 * microsecond;
/// How long it stays alert after a sign of trouble.
constexpr nanos monitor_memory = 50 * millisecond;
/// Where the monitor's alarm stands while the runtime keeps falling idle. A near timer makes halting a virtual CPU
/// dear.
constexpr nanos far_alarm = 25 * millisecond;
/// A thread that is given a CPU and uses less than this, so many times in a row, is waiting in a loop of `sched_yield`.
constexpr nanos yield_run = 25 * microsecond;
constexpr int yields_before_blocked = 4;
/// A marked call that is quicker than this keeps its processor next time. A hand-off costs about half as much.
constexpr nanos slow_call = 20 * microsecond;
/// The reserve is two spare threads for each processor, up to this.
constexpr int most_reserve_threads = 8;
/// Spare threads beyond the reserve end after this.
constexpr nanos spare_lifetime = 2 * second;

// Queues.

/// A processor does its maintenance about this often, which costs it 50 ns, and at least every so many switches.
constexpr nanos maintenance_period = 50 * microsecond;
constexpr int most_switches_per_round = 61;
/// The same for forks that nobody steals from, which take about 10 ns each.
constexpr std::uint32_t most_forks_per_round = 4096;
/// A busy processor polls this often while no idle worker watches the sockets. A poll costs 0.5 to 1 µs.
constexpr nanos poll_interval = 100 * microsecond;
/// A timer that is due this soon after another may wait for so long, and share a wake-up. Each costs 10 to 25 µs.
constexpr nanos least_alarm_gap = 100 * microsecond;
/// How many of the tasks that a woken task spawns or wakes go first too: enough for a request's `race` or `scope`.
constexpr int inherited_wakes = 8;
/// The capacity of a processor's rings. Tasks that overflow move between cores, and lose their neighbours in memory.
constexpr std::uint32_t ring_capacity = 2048;
/// How many jobs of one submission may wait in a ring while each task takes longer than a time slice.
constexpr std::uint32_t most_slow_jobs = 8;
/// The most tasks that move between queues at once.
constexpr std::uint32_t transfer_size = 128;
/// A task that has spawned this many which have not started lets them run first. Theirs then fit a core's cache, and
/// `spawn` costs a fifth less.
constexpr std::size_t most_unstarted = 8192;
/// The capacity of the deque of offers, which is the depth of fork-join that costs no global queue.
constexpr std::int64_t offer_capacity = 256;

/// How much of its thread's stack a chain of awaits may use, before it goes on from the worker's loop.
constexpr std::size_t call_stack = std::size_t{4} << 10;

// Stealing.

/// How long work must wait before it is stolen. Tasks that only pass messages wait less, and are faster on one core.
constexpr nanos steal_delay = 5 * microsecond;
/// The same for a task whose waker is still running, as the next stage of a pipeline is.
constexpr nanos next_steal_delay = 2 * microsecond;
/// How long a thief whose last search succeeded goes on searching. Waking it again would take as long. A search has
/// succeeded only if its tasks last twice this, which makes `fanin` three times as fast on two processors.
constexpr nanos spin_limit = 25 * microsecond;
/// The back-off after a search in vain doubles from `spin_limit` to this.
constexpr nanos longest_steal_backoff = 400 * microsecond;
/// Tasks as short as this on average are worth the owner-only mode, which saves each an atomic instruction.
constexpr nanos owner_only_switch = 250;

// Thread pools.

/// How long a runner waits for another job before it leaves, if the last gap between jobs was about as short.
constexpr nanos pool_linger = 100 * microsecond;
/// It first looks after this, so that a stream of tiny jobs reaches it in batches.
constexpr nanos pool_poll_interval = microsecond;

// Locks.

/// A thread that takes a `biased_lock` so often in a row is given the bias.
constexpr int streak_for_bias = 256;
/// The least time between two such grants in the process. Ending one interrupts every running core.
constexpr nanos bias_interval = 100 * microsecond;
/// An end of a split channel that has caught up with the other looks again after this, up to so many times. Each look
/// costs the other end two cache misses. Together they take less than the search that would follow its parking.
constexpr nanos idle_pause = microsecond;
constexpr int most_idle_pauses = 16;

}  // namespace plait::detail::tuning
