// The ways into the scheduler from a task or a foreign thread. Each works whether or not the thread has a processor,
// and none may be inlined, because each reads the thread's state.
#include <plait/runtime/blocking.hpp>
#include <plait/runtime/spawn.hpp>

#include "entries.hpp"
#include "tasks.hpp"
#include "timer_signal.hpp"

namespace plait {
namespace detail {

[[gnu::noinline]] scheduler& this_scheduler() {
  if (current.self == nullptr) throw_misuse("spawn was called outside a task: use runtime::spawn, or plait::run");
  return current.self->owner;
}

[[gnu::noinline]] void launch(scheduler& target, task_record& task) noexcept {
  inherit_locals(task);
  task.runtime_id().store(target.id(), std::memory_order_relaxed);
  // Release: shutdown's walk may find the record from now on.
  task.status().store(initial_status(task) | status::root | 2 * status::reference, std::memory_order_release);
  light_fence();  // pairs with the heavy one in ~scheduler()
  if (target.stopping()) [[unlikely]]
    task.status().fetch_or(status::cancelled, std::memory_order_relaxed);

  note_ready(task);
  const bool queued = with_processor(target.id(), [&](scheduler& owner, processor& home) {
    add_unshared(home.spawned, 1);
    owner.push_new(home, task);
  });
  if (queued) return;
  target.inject(task, true);
  stop_if_preempted();
}

void stop_if_preempted() noexcept {
  worker* self = current.self;
  if (self != nullptr && self->preempted.load(std::memory_order_relaxed)) take_turns_if_stoppable();
}

[[gnu::noinline]] void requeue(resumption where) noexcept {
  note_ready(*current.task, ready_cause::yielded);
  task_record& task = *current.task;
  worker& self = *current.self;
  task.resume = where;
  // A task that has used up its slice goes behind everybody, and not only behind this processor's tasks.
  if (current.interrupted.load(std::memory_order_relaxed)) return inject(task);
  const bracket open(self);
  processor* home = open.get();
  if (home == nullptr) return inject(task);
  self.owner.push(*home, task);
  // A lone task runs again at once, and a thief could only move it to a colder core.
  if (home->has_tasks_to_spare()) self.owner.notify(*home);
}

}  // namespace detail

namespace lowlevel {

using detail::current;

[[gnu::noinline]] void schedule(detail::task_record& task, bool next) noexcept {
  detail::note_ready(task);
  const std::uint16_t id = task.runtime_id().load(std::memory_order_relaxed);
  const bool queued = detail::with_processor(id, [&](detail::scheduler& owner, detail::processor& home) {
    if (next) {
      owner.push_next(home, task);
    } else {
      owner.push(home, task);
    }
  });
  if (queued) return;
  if (id != 0) return detail::inject(task);
  // The record may be gone once the bit is set. Waking whatever has its address then is harmless.
  task.status().fetch_or(detail::status::done, std::memory_order_release);
  detail::futex_wake(&task.status_word);
}

void wake_list::schedule_all() noexcept {
  while (detail::task_record* task = pop()) schedule(*task, false);
}

[[gnu::noinline]] void enter_syscall() noexcept {
  if (current.self == nullptr) return;
  std::atomic<int>& depth = current.self->syscall_depth;
  // Release: see worker::may_lose_processor().
  depth.store(depth.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  detail::note_syscall(true);
}

[[gnu::noinline]] bool exit_syscall() noexcept {
  detail::worker* self = current.self;
  if (self == nullptr) return true;
  detail::note_syscall(false);
  detail::add_unshared(self->syscall_depth, -1);
  if (self->syscall_depth.load(std::memory_order_relaxed) > 0) return true;
  detail::light_fence();  // either handoff::retake() sees that the call is over, or we see that it has asked
  const int saved = errno;
  const bool regained = self->owner.hands.try_regain(*self);
  errno = saved;
  return regained;
}

[[gnu::noinline]] thread_wait::thread_wait() noexcept {
  record_.status_word = 0;
  record_.runtime_id_word = 0;
  enter_syscall();
}

[[gnu::noinline]] thread_wait::~thread_wait() { detail::end_blocking_region(); }

[[gnu::noinline]] void thread_wait::sleep(ticket wait) noexcept {
  if (!wait.park(wait_reason::other, false)) return;
  if (current.self != nullptr) current.self->owner.hands.abandon(*current.self);
  const auto word = record_.status();
  for (std::uint32_t seen = 0; ((seen = word.load(std::memory_order_acquire)) & detail::status::done) == 0;) {
    detail::futex_wait(&record_.status_word, seen);
  }
  word.fetch_and(~detail::status::done, std::memory_order_relaxed);
}

[[gnu::noinline]] std::error_code watch(poller& owner, int fd, std::uint32_t events, std::uint64_t token) noexcept {
  return current.self->owner.room.watch(owner, fd, events, token);
}

[[gnu::noinline]] void unwatch(int fd, std::uint64_t runtime) noexcept {
  if (current.self != nullptr && current.self->owner.serial() == runtime) return current.self->owner.room.unwatch(fd);
  detail::waiting_room::unwatch(fd, runtime);
}

[[gnu::noinline]] std::uint64_t runtime_serial() noexcept {
  return current.self != nullptr ? current.self->owner.serial() : UINT64_MAX;
}

[[gnu::noinline]] poller_kind requested_poller() noexcept { return current.self->owner.chosen.poller; }

[[gnu::noinline]] bool batching_pays() noexcept {
  const detail::processor& home = *current.self->last_processor();
  return !home.calls.empty() || home.has_tasks();
}

[[gnu::noinline]] bool defer(poller& owner, deferred_call& call) noexcept {
  detail::worker& self = *current.self;
  const detail::bracket open(self);
  if (open.get() == nullptr) return false;
  self.owner.room.attach(owner);
  call.task = current.task;
  open.get()->calls.push(call);
  return true;
}

}  // namespace lowlevel

[[gnu::noinline]] void detail::end_blocking_region() noexcept {
  if (lowlevel::exit_syscall()) return;
  const int saved = errno;
  current.self->owner.hands.regain(*current.self);
  errno = saved;
}

blocking_region::~blocking_region() { detail::end_blocking_region(); }

}  // namespace plait
