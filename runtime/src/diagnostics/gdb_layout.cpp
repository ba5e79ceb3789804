#include "diagnostics/gdb_layout.hpp"

#include <plait/runtime/stats.hpp>

#include "diagnostics/own_files.hpp"
#include "diagnostics/thread_list.hpp"
#include "diagnostics/wait_clock.hpp"
#include "memory/block_pool.hpp"
#include "memory/slabs.hpp"
#include "task/task_locals.hpp"

extern "C" {
[[gnu::used, gnu::visibility("default")]] constinit std::array<char, 2048> plait_layout{};
}

namespace plait::detail {
namespace {

#ifdef _LIBCPP_VERSION
constexpr bool has_libcxx_strings = true;
#else
constexpr bool has_libcxx_strings = false;
#endif

// Each returns members of the object, with a comma in front.

std::string layout_fact(const char* name, std::uintptr_t value) {
  return std::string(",\"") + name + "\":" + std::to_string(value);
}

std::string layout_address(const char* name, const void* address) {
  return layout_fact(name, reinterpret_cast<std::uintptr_t>(address));
}

template <class Whole, class Part>
std::string layout_offset(const char* name, const Whole& whole, const Part& part) {
  return layout_fact(name, reinterpret_cast<std::uintptr_t>(&part) - reinterpret_cast<std::uintptr_t>(&whole));
}

std::string describe_memory_layout() {
  const store_layout store = layout_of_store();
  const slab_layout slab = layout_of_slab();
  return layout_address("arena_count", store.arena_count) + layout_address("arenas", store.arenas) +
         layout_fact("arena_size", store.arena_size) + layout_fact("arena_base", store.base_offset) +
         layout_fact("arena_listed", store.listed_offset) + layout_fact("slab_size", slab_size) +
         layout_fact("slab_head", slab.head_size) + layout_fact("slab_block_size", slab.block_size_offset);
}

std::string describe_task_layout() {
  const task_record task;
  const task_extras extras;
  return layout_offset("status", task, task.status_word) + layout_offset("runtime", task, task.runtime_id_word) +
         layout_offset("traits", task, task.traits) + layout_offset("resume", task, task.resume) +
         layout_offset("site", task, task.site) + layout_offset("link", task, task.link) +
         layout_offset("extras", task, task.extras) + layout_offset("extras_name", extras, extras.name) +
         layout_fact("cancelled", status::cancelled | status::cancel_pending) + layout_fact("parked", status::parked) +
         layout_fact("done", status::done) + layout_fact("reference", status::reference) +
         layout_fact("reason_shift", status::reason_shift) + layout_fact("reason_mask", status::reason_mask) +
         layout_fact("body", traits::body) + layout_fact("child", traits::child) +
         layout_fact("libcxx", has_libcxx_strings) + layout_address("root", own_root().data()) +
         layout_fact("root_size", own_root().size());
}

std::string describe_locals_layout() {
  const task_locals values;
  return layout_offset("extras_locals", values, values.locals) + layout_offset("newest", values, values.newest) +
         layout_offset("older", values, values.older) + layout_fact("entry_size", sizeof values.newest) +
         layout_offset("entry_shown", values.newest, values.newest.shown);
}

std::string describe_clock_layout() {
  return layout_address("oldest", &wait_clock.oldest) + layout_address("latest", &wait_clock.latest) +
         layout_fact("tick", stamp_scale::tick) + layout_fact("ticks_per_coarse", stamp_scale::ticks_per_coarse) +
         layout_fact("stamp_range", stamp_scale::range);
}

std::string describe_thread_layout() {
  const watched_thread thread;
  return layout_address("threads", &thread_list().list()) + layout_offset("thread_syscalls", thread, thread.marks) +
         layout_offset("thread_context", thread, thread.context) + layout_offset("context_task", current, current.task);
}

}  // namespace

void publish_layout() {
  [[maybe_unused]] static const bool once = [] {
    std::string text = R"({"version":2,"reasons":")";
    for (std::size_t each = 0; each < wait_reason_count; ++each)
      text.append(to_string(static_cast<wait_reason>(each))).append(" ");
    text += '"' + describe_memory_layout() + describe_task_layout() + describe_locals_layout() +
            describe_clock_layout() + describe_thread_layout() + '}';
    return text.copy(plait_layout.data(), plait_layout.size() - 1) != 0;
  }();
}

}  // namespace plait::detail
