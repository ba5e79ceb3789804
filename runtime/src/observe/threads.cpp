#include "observe/threads.hpp"

#include "observe/hooks.hpp"
#include "observe/recorder.hpp"

namespace plait::detail {
namespace {

constinit std::mutex roll_mutex;
constinit lowlevel::intrusive_list<watched_thread> roll;

/// The worker writes this word with plain stores, which cost it nothing. Either the old or the new value will do.
[[gnu::no_sanitize_thread, gnu::noinline]] const task_record* peek_task(const thread_context& context) noexcept {
  return *static_cast<task_record* const volatile*>(&context.task);
}

}  // namespace

[[gnu::tls_model("initial-exec")]] constinit thread_local watched_thread this_watched_thread;
constinit observer_count observer_threads;

thread_roll::thread_roll() : guard_(roll_mutex) {}

lowlevel::intrusive_list<watched_thread>& thread_roll::list() const noexcept { return roll; }

void note_thread_start() noexcept {
  this_watched_thread.self = current.self;
  this_watched_thread.syscall_depth = &current.self->syscall_depth;
  this_watched_thread.context = &current;
  thread_roll().list().push_back(this_watched_thread);
}

void note_thread_end() noexcept {
  const thread_roll threads;
  threads.list().remove(this_watched_thread);
  recorder::retire(this_watched_thread);
}

std::vector<thread_sighting> sight_threads(const scheduler& owner) {
  std::vector<thread_sighting> seen;
  thread_roll().for_each([&](const watched_thread& each) {
    if (&each.self->owner != &owner) return;
    const bool has_processor = each.self->has_processor();
    const processor* home = has_processor ? each.self->last_processor() : nullptr;
    seen.push_back({.task = peek_task(*each.context),
                    .stint = each.stint.load(std::memory_order_relaxed),
                    .thread = each.self->thread_id.load(std::memory_order_relaxed),
                    .processor = home != nullptr ? home->index : 0,
                    .has_processor = has_processor,
                    .in_syscall = each.syscall_depth->load(std::memory_order_relaxed) > 0});
  });
  return seen;
}

}  // namespace plait::detail
