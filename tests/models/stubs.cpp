// The parts of plait that are left out of the models: its memory pools, diagnostics, logging and sizing, and what it
// asks the kernel about threads.
#include <plait/runtime/log.hpp>

#include "checker/engine.hpp"
#include "config/sizing.hpp"
#include "diagnostics/deadlock.hpp"
#include "diagnostics/gdb_layout.hpp"
#include "diagnostics/holdup.hpp"
#include "diagnostics/limitations.hpp"
#include "diagnostics/profile/profiling.hpp"
#include "diagnostics/snapshot.hpp"
#include "diagnostics/trace/tracing.hpp"
#include "diagnostics/watchdog.hpp"
#include "memory/block_pool.hpp"
#include "memory/large_frames.hpp"
#include "memory/slabs.hpp"
#include "os/shared_object.hpp"
#include "os/threads.hpp"
#include "probes/profile_probes.hpp"
#include "task/task_walk.hpp"
#include "task/tasks.hpp"

#include <cstdlib>
#include <new>

namespace {

void* obtain(std::size_t size, std::align_val_t given = std::align_val_t{alignof(std::max_align_t)}) noexcept {
  const auto alignment = static_cast<std::size_t>(given);
  if (model::running) return model::allocate(size, alignment);
  return std::aligned_alloc(alignment, (size / alignment + 1) * alignment);
}

[[gnu::always_inline]] inline void give_back(void* memory) noexcept {
  if (!model::is_allocated(memory)) return std::free(memory);
  model::deallocate(memory, __builtin_return_address(0));
}

}  // namespace

// All memory comes from the checker, which then reports a use after free, and a race with the freeing.
void* operator new(std::size_t size) { return obtain(size); }
void* operator new(std::size_t size, std::align_val_t alignment) { return obtain(size, alignment); }
void operator delete(void* memory) noexcept { give_back(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { give_back(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { give_back(memory); }

namespace plait {

void lowlevel::log(log_level /*level*/, std::string_view /*message*/) noexcept {}
void lowlevel::log_current_exception(std::string_view /*context*/) noexcept { model::fail("an exception was lost"); }

namespace detail {

void* allocate_other_frame(std::size_t size) { return obtain(size); }
void free_other_frame(void* frame, std::size_t /*size*/) noexcept { give_back(frame); }
void* allocate_record(std::size_t size) { return obtain(size); }
void free_record(void* record, std::size_t /*size*/) noexcept { give_back(record); }

std::size_t block_pool::take(std::span<void*> blocks, std::size_t block_size, block_use /*use*/) noexcept {
  blocks.back() = obtain(block_size);
  return 1;
}
void block_pool::give(std::span<void* const> blocks) noexcept {
  for (void* block : blocks) give_back(block);
}
void for_each_root_task(std::uint16_t /*runtime_id*/, const std::function<void(task_record&)>& /*visit*/,
                        const std::function<void(task_record&)>& /*drop*/) noexcept {}
bool slabs_need_trimming() noexcept { return false; }
void trim_slabs() noexcept {}
void keep_large_frames(bool /*allowed*/) noexcept {}
void drop_large_frames() noexcept {}

std::thread start_service_thread(const char* name, std::function<void()> body) {
  const bool is_wanted = model::with_monitor || std::string_view(name) == "plait-threads";
  return is_wanted ? std::thread(std::move(body)) : std::thread();
}
void name_this_thread(const char* /*name*/) noexcept {}
bool thread_is_asleep(pid_t thread) noexcept { return model::is_blocked(static_cast<std::size_t>(thread)); }
bool thread_waits_for_lock(pid_t thread) noexcept { return thread_is_asleep(thread) && model::choose(4) == 0; }
long count_own_sleeps() noexcept { return model::choose(2); }
bool has_seccomp_filter() noexcept { return false; }
void wake_promptly() noexcept {}

void note_thread_locals_exist() noexcept {}
bool handler_may_use_thread_locals() noexcept { return true; }

int count_usable_cpus() noexcept { return 1; }
int default_procs(int /*usable_cpus*/) noexcept { return 1; }

void log_lost_exception(task_record* /*task*/, const std::exception_ptr& /*error*/, std::string_view context) noexcept {
  lowlevel::log_current_exception(context);
}

std::unique_lock<std::recursive_mutex> exclude_snapshots() { return {}; }
void publish_layout() {}
void trace_as_configured(const observation_settings& /*chosen*/) {}
void profile_as_configured(const std::string& /*path*/) {}
bool take_profile_sample(const siginfo_t& /*signal*/, const void* /*context*/, bool /*is_worker*/) noexcept {
  return false;
}
void update_configured_trace() noexcept {}
void watchdog::start() {}
void watchdog::stop() noexcept {}
void log_limitations(scheduler& /*owner*/) noexcept {}
// With no time-out, a shutdown that misses its wake-up is a deadlock.
nanos holdup_watch::look() noexcept { return never; }
nanos holdup_watch::thread_patience() noexcept { return never; }
void holdup_watch::report_threads(const char* /*opening*/) noexcept {}
void deadlock_watch::suspect() noexcept {}
void deadlock_watch::check(int /*service_threads*/) noexcept {}

std::atomic<int> observation{0};
constinit thread_local int until_sample = 0;
void observe_ready(task_record& /*task*/, ready_cause /*cause*/) noexcept {}
void observe_run(task_record& /*task*/) noexcept {}
void observe_stop(const task_record* /*task*/) noexcept {}
void observe_syscall(bool /*entering*/) noexcept {}
void end_sample(task_record& /*task*/) noexcept {}
void note_interruption() noexcept {}
void note_name(const task_record& /*task*/, std::string_view /*name*/) noexcept {}
void note_name_end(const task_record& /*task*/) noexcept {}
void note_monitor_look() noexcept {}
void note_monitor_absence() noexcept {}
void note_transfer() noexcept {}
void note_steal(int /*victim*/, int /*thief*/) noexcept {}
void note_loss(pid_t /*thread*/, int /*processor*/, bool /*blocked*/) noexcept {}
void note_gain(pid_t /*thread*/, int /*processor*/) noexcept {}
void note_thread_start() noexcept {}
void note_thread_end() noexcept {}

}  // namespace detail
}  // namespace plait
