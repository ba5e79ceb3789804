#include "diagnostics/thread_list.hpp"

#include <plait/runtime/lowlevel/after_fork.hpp>

#include "diagnostics/trace/recorder.hpp"
#include "probes/probes.hpp"
#include "probes/profile_probes.hpp"

namespace plait::detail {
namespace {

constinit std::mutex list_mutex;
constinit lowlevel::intrusive_list<watched_thread> all_threads;

[[gnu::constructor]] void mend_thread_list_after_fork() {
  lowlevel::after_fork([] {
    std::construct_at(&list_mutex);
    all_threads = {};
    std::construct_at(&observer_threads);
  });
}

/// The worker writes this word with plain stores, which cost it nothing. Either the old or the new value will do.
[[gnu::no_sanitize_thread, gnu::noinline]] const task_record* peek_task(const thread_context& context) noexcept {
  return *static_cast<task_record* const volatile*>(&context.task);
}

}  // namespace

constinit thread_local watched_thread this_watched_thread;
constinit observer_count observer_threads;

thread_list::thread_list() : guard_(list_mutex) {}

lowlevel::intrusive_list<watched_thread>& thread_list::list() const noexcept { return all_threads; }

void note_thread_start() noexcept {
  this_watched_thread.self = current.self;
  this_watched_thread.marks = &current.self->hold().marks();
  this_watched_thread.context = &current;
  thread_list().list().push_back(this_watched_thread);
  offer_thread_to_profile();
}

void note_thread_end() noexcept {
  const thread_list threads;
  threads.list().remove(this_watched_thread);
  recorder::retire(this_watched_thread);
}

std::vector<thread_sample> sample_threads(scheduler& owner) {
  std::vector<thread_sample> seen;
  thread_list().for_each([&](const watched_thread& each) {
    if (&each.self->shared() != &owner) return;
    const holder& hold = each.self->hold();
    const bool has_processor = hold.has_processor();
    const processor* home = has_processor ? hold.last_processor() : nullptr;
    seen.push_back({.task = peek_task(*each.context),
                    .runs = each.runs.load(std::memory_order_relaxed),
                    .thread = hold.thread_id(),
                    .processor = home != nullptr ? home->index() : 0,
                    .has_processor = has_processor,
                    .in_syscall = hold.in_marked_call()});
  });
  return seen;
}

}  // namespace plait::detail
