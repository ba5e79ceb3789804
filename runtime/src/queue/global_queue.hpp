// The runnable tasks that belong to no processor: woken ones, ordinary ones (see `submissions`), and background ones.
// Any thread may use it, and so may the timer signal's handler.
#pragma once

#include "os/guarded.hpp"
#include "queue/submissions.hpp"

namespace plait::detail {

enum class task_class : std::uint8_t { woken, ordinary, background };

class global_queue {
 public:
  explicit global_queue(nanos time_slice) noexcept : time_slice_(time_slice) {}

  // These take no lock, and may be out of date.
  bool has(task_class wanted) const noexcept { return (summary() & bit_of(wanted)) != 0; }
  bool has_work() const noexcept { return (summary() & ~any_closed) != 0; }
  bool any_is_closed() const noexcept { return (summary() & any_closed) != 0; }
  /// When ordinary tasks were last taken.
  nanos last_served() const noexcept { return last_served_.load(std::memory_order_relaxed); }

  /// See `submissions::has_work_besides`.
  bool has_ordinary_besides(submission_id own) noexcept {
    return has(task_class::ordinary) && lists_.lock()->ordinary.has_work_besides(own);
  }
  /// Whether a task that has not started must go back, by `hold_back`, and wait for the long jobs of its submission.
  bool is_closed(submission_id id) noexcept {
    return is_submission(id) && any_is_closed() && lists_.lock()->ordinary.is_closed(id);
  }
  std::size_t size(task_class which) noexcept;
  std::size_t backlog_of(submission_id id) noexcept { return lists_.lock()->ordinary.size(id); }

  void push(task_class as, std::span<const runnable> tasks) noexcept;
  /// Queues one task, and then calls `after(is_first)` with the lock still held. It is the first if it has made `has`
  /// true.
  template <class After>
  void push(task_class as, runnable task, After after) noexcept {
    const auto lists = lists_.lock();
    const bool had = has(as);
    lists->push(as, task);
    publish(*lists);
    after(!had && has(as));
  }
  void hold_back(std::span<const runnable> tasks) noexcept;

  /// Takes the oldest of a class: as many as fit, or one processor's share.
  std::span<runnable> take(task_class from, std::span<runnable> into) noexcept;

  /// The first of `id_block` ids that no list has.
  submission_id reserve_ids() noexcept;
  static constexpr submission_id id_block = 64;

  // See `submissions`. A list that these open may need a worker woken.
  void set_procs(int procs) noexcept;
  bool add_long_job(submission_id id, nanos now) noexcept;
  void remove_long_job(submission_id id, nanos job_time, nanos now) noexcept;
  void admit_overdue(nanos now, bool all_blocked) noexcept;

 private:
  struct all_lists {
    void push(task_class as, runnable task) noexcept {
      if (as == task_class::ordinary) return ordinary.push_back(task);
      (as == task_class::woken ? woken : background).push_back(task);
    }
    void check_invariants() const noexcept { ordinary.check_invariants(); }

    int procs = 1;
    task_list woken;
    task_list background;
    submissions ordinary;
  };

  static constexpr unsigned any_closed = 8;
  static constexpr unsigned bit_of(task_class which) noexcept { return 1U << static_cast<unsigned>(which); }
  unsigned summary() const noexcept { return summary_.load(std::memory_order_relaxed); }
  void publish(const all_lists& lists) noexcept {
    const unsigned now = (lists.woken.empty() ? 0 : bit_of(task_class::woken)) |
                         (lists.ordinary.has_work() ? bit_of(task_class::ordinary) : 0) |
                         (lists.background.empty() ? 0 : bit_of(task_class::background)) |
                         (lists.ordinary.any_is_closed() ? any_closed : 0);
    if (now != summary()) summary_.store(now, std::memory_order_relaxed);
  }

  const nanos time_slice_;
  alignas(cache_line) std::atomic<unsigned> summary_{0};
  alignas(cache_line) std::atomic<nanos> last_served_{0};
  guarded<all_lists> lists_;
};

}  // namespace plait::detail
