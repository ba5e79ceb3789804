// The parts of plait that are left out of the models: its memory pools, tracing, logging and sizing.
#include <plait/runtime/log.hpp>

#include "checker/engine.hpp"
#include "runtime/src/block_pool.hpp"
#include "runtime/src/observe/census.hpp"
#include "runtime/src/scheduler.hpp"
#include "runtime/src/sizing.hpp"
#include "runtime/src/slabs.hpp"
#include "runtime/src/tasks.hpp"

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

void* allocate_frame(std::size_t size) { return obtain(size); }
void free_frame(void* frame, std::size_t /*size*/) noexcept { give_back(frame); }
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

int default_procs() noexcept { return 1; }

void log_lost_exception(task_record* /*task*/, const std::exception_ptr& /*error*/, std::string_view context) noexcept {
  lowlevel::log_current_exception(context);
}

std::unique_lock<std::recursive_mutex> exclude_census() { return {}; }
void observers::start() {}
void observers::stop() noexcept {}
void deadlock_watch::suspect() noexcept {}
void deadlock_watch::check() noexcept {}

std::atomic<int> observation{0};
void observe_ready(task_record& /*task*/, ready_cause /*cause*/) noexcept {}
void observe_run(task_record& /*task*/) noexcept {}
void observe_stop(const task_record* /*task*/) noexcept {}
void observe_syscall(bool /*entering*/) noexcept {}
void end_sample(task_record& /*task*/) noexcept {}
void note_interruption() noexcept {}
void note_transfer() noexcept {}
void note_steal(const processor& /*victim*/, const processor& /*home*/) noexcept {}
void note_loss(const worker& /*loser*/, const processor& /*lost*/, bool /*blocked*/) noexcept {}
void note_halt(const worker& /*stopped*/) noexcept {}
void note_gain(const worker& /*gainer*/, const processor& /*gained*/) noexcept {}
void note_thread_start() noexcept {}
void note_thread_end() noexcept {}

}  // namespace detail
}  // namespace plait
