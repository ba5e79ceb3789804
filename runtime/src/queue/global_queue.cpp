#include "queue/global_queue.hpp"

#include "probes/probes.hpp"

#include <algorithm>

namespace plait::detail {
namespace {

/// One sequence for the process, because a thread may submit to several runtimes.
constinit std::atomic<submission_id> last_block{0};

}  // namespace

std::size_t global_queue::size(task_class which) noexcept {
  const auto lists = lists_.lock();
  if (which == task_class::ordinary) return lists->ordinary.size();
  return (which == task_class::woken ? lists->woken : lists->background).size();
}

void global_queue::push(task_class as, std::span<const runnable> tasks) noexcept {
  const auto lists = lists_.lock();
  for (const runnable task : tasks) lists->push(as, task);
  publish(*lists);
}

void global_queue::hold_back(std::span<const runnable> tasks) noexcept {
  const auto lists = lists_.lock();
  lists->ordinary.push_front(tasks);
  publish(*lists);
}

std::span<runnable> global_queue::take(task_class from, std::span<runnable> into) noexcept {
  if (!has(from)) return {};
  const nanos now = from == task_class::ordinary ? monotonic_now() : 0;
  const auto lists = lists_.lock();
  note_transfer();
  std::span<runnable> taken;
  if (from == task_class::ordinary) {
    taken = lists->ordinary.take(into, now, time_slice_);
    last_served_.store(now, std::memory_order_relaxed);
  } else {
    task_list& list = from == task_class::woken ? lists->woken : lists->background;
    taken = list.pop(into.first(std::min(into.size(), list.size() / static_cast<std::size_t>(lists->procs) + 1)));
  }
  publish(*lists);
  return taken;
}

submission_id global_queue::reserve_ids() noexcept {
  const auto lists = lists_.lock();
  for (;;) {
    const submission_id first = last_block.fetch_add(id_block, std::memory_order_relaxed);
    if (is_submission(first) && !lists->ordinary.uses_any_of(first, first + id_block - 1)) return first;
  }
}

void global_queue::set_procs(int procs) noexcept {
  const auto lists = lists_.lock();
  lists->procs = procs;
  lists->ordinary.set_procs(procs);
  publish(*lists);
}

bool global_queue::add_long_job(submission_id id, nanos now) noexcept {
  const auto lists = lists_.lock();
  const bool counted = lists->ordinary.add_long_job(id, now);
  publish(*lists);
  return counted;
}

void global_queue::remove_long_job(submission_id id, nanos job_time, nanos now) noexcept {
  const auto lists = lists_.lock();
  lists->ordinary.remove_long_job(id, job_time, now);
  publish(*lists);
}

void global_queue::admit_overdue(nanos now, bool all_blocked) noexcept {
  const auto lists = lists_.lock();
  lists->ordinary.admit_overdue(now, all_blocked);
  publish(*lists);
}

}  // namespace plait::detail
