// The ordinary tasks of the global queue, as one list for each submission.
//
// Takers are served from one list for a time slice, and then from the next, so a later submission passes an earlier
// backlog. A list is *closed* while as many of its jobs have proved long as there are processors, so a queue of long
// jobs runs in order on few threads. In case those jobs never end, or wait for the ones behind them, `admit_overdue`
// lets one more in at growing intervals.
#pragma once

#include <plait/runtime/lowlevel/list.hpp>

#include "os/clock.hpp"
#include "queue/task_list.hpp"

namespace plait::detail {

/// For one thread at a time.
class submissions {
 public:
  /// Whether some open list has tasks.
  bool has_work() const noexcept { return !rotation_.empty(); }
  /// The same, without the list of `own`, unless that is open only because it was overdue.
  bool has_work_besides(submission_id own) const noexcept;
  bool any_is_closed() const noexcept { return closed_count_ != 0; }
  bool is_closed(submission_id id) noexcept;
  /// Whether a list is in use for an id from `first` to `last`.
  bool uses_any_of(submission_id first, submission_id last) const noexcept;
  std::size_t size() const noexcept;
  std::size_t size(submission_id id) noexcept;

  void push_back(runnable task) noexcept;
  /// Puts tasks of one submission back where they were taken from.
  void push_front(std::span<const runnable> tasks) noexcept;
  /// Takes from one list: as many as fit, but no more than it has yielded in this turn, and only one processor's share.
  std::span<runnable> take(std::span<runnable> into, nanos now, nanos time_slice) noexcept;

  void set_procs(int procs) noexcept;
  /// False if no list was free to count it in.
  bool add_long_job(submission_id id, nanos now) noexcept;
  /// The job has ended after `job_time` or, with zero, is blocked.
  void remove_long_job(submission_id id, nanos job_time, nanos now) noexcept;
  /// Opens the lists whose long jobs have kept them closed for too long.
  void admit_overdue(nanos now, bool all_blocked) noexcept;

  void check_invariants() const noexcept;

 private:
  struct list : lowlevel::list_links {
    task_list tasks;
    submission_id id = no_submission;
    bool in_rotation = false;
    bool closed = false;
    int long_jobs = 0;
    int admitted = 0;    // how many long jobs it may have, if that is more than the processors
    nanos changed = 0;   // when the number of long jobs last did
    nanos job_time = 0;  // how long the last that ended was counted
  };

  list* find(submission_id id) noexcept;
  /// Null if every list is in use.
  list* find_or_claim(submission_id id) noexcept;
  list& list_for(submission_id id) noexcept;
  /// Brings `closed`, the rotation and the list's use up to date after a change to it.
  void update(list& changed) noexcept;

  // The first two are for `no_submission`, and for any that finds no list of its own, and for `overran`.
  std::array<list, 64> lists_;
  std::uint64_t in_use_ = 0;  // a bit for each of the others
  list* last_found_ = lists_.data();
  lowlevel::intrusive_list<list> rotation_;  // the open lists that have tasks
  nanos turn_began_ = never;                 // of the first of them
  std::size_t taken_in_turn_ = 0;
  int closed_count_ = 0;
  int procs_ = 1;
};

}  // namespace plait::detail
