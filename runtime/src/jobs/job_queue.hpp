// The jobs of a pool that have not started, in the order in which they will. It is used under a spin lock, so it
// neither allocates nor frees: the node of a priority is passed in and out.
#pragma once

#include "jobs/job.hpp"

#include <map>

namespace plait::detail {

class job_queue {
 public:
  using levels = std::map<int, job_list, std::greater<>>;
  using level = levels::node_type;

  /// What `push` may need for a job of this priority. Throws `std::bad_alloc`.
  static level make_level(int priority);

  std::size_t size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }
  /// Whether a new job of the default priority could be the first to start.
  bool has_only_low_priorities() const noexcept {
    return usual_.empty() && (others_.empty() || others_.begin()->first < 0);
  }

  void push(job_entry& job, level& spare) noexcept;
  /// For `count` jobs of the default priority.
  void append(job_list& jobs, std::size_t count) noexcept {
    usual_.splice_back(jobs);
    size_ += count;
  }

  /// Claims the first job that nobody else has claimed, and removes it; null if there is none.
  job_entry* claim_first(level& emptied) noexcept;
  /// For a job that the caller has claimed.
  void remove(job_entry& job, level& emptied) noexcept;

  /// Notes that `lender` waits for `job`, and cannot lend it its slot yet. It then goes before all others.
  void want(job_entry& job, job_entry& lender, level& emptied) noexcept;
  /// As `claim_first`, among the jobs that `lender` wants.
  job_entry* claim_wanted_by(const job_entry& lender) noexcept;
  /// For a job that has ended.
  void forget_lender(const job_entry& lender) noexcept;

 private:
  job_entry* claim_from(job_list& jobs, level& emptied) noexcept;

  job_list wanted_;
  job_list usual_;
  levels others_;
  std::size_t size_ = 0;
};

}  // namespace plait::detail
