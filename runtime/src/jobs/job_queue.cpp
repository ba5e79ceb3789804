#include "jobs/job_queue.hpp"

#include "task/tasks.hpp"

namespace plait::detail {

job_queue::level job_queue::make_level(int priority) {
  if (priority == 0) return {};
  levels one;
  return one.extract(one.try_emplace(priority).first);
}

void job_queue::push(job_entry& job, level& spare) noexcept {
  ++size_;
  if (job.priority == 0) return usual_.push_back(job);
  auto inserted = others_.insert(std::move(spare));
  spare = std::move(inserted.node);
  inserted.position->second.push_back(job);
}

void job_queue::remove(job_entry& job, level& emptied) noexcept {
  --size_;
  if (job.wanted_by != nullptr) return wanted_.remove(job);
  if (job.priority == 0) return usual_.remove(job);
  const auto place = others_.find(job.priority);
  place->second.remove(job);
  if (place->second.empty()) emptied = others_.extract(place);
}

inline job_entry* job_queue::claim_from(job_list& jobs, level& emptied) noexcept {
  for (job_entry* each = jobs.front(); each != nullptr; each = job_list::after(*each)) {
    if (!claim_job(*each->task)) continue;  // its claimer is on its way to remove it
    remove(*each, emptied);
    return each;
  }
  return nullptr;
}

job_entry* job_queue::claim_first(level& emptied) noexcept {
  if (job_entry* job = claim_from(wanted_, emptied)) return job;
  auto next = others_.begin();
  for (; next != others_.end() && next->first > 0; ++next) {
    if (job_entry* job = claim_from(next->second, emptied)) return job;
  }
  if (job_entry* job = claim_from(usual_, emptied)) return job;
  for (; next != others_.end(); ++next) {
    if (job_entry* job = claim_from(next->second, emptied)) return job;
  }
  return nullptr;
}

void job_queue::want(job_entry& job, job_entry& lender, level& emptied) noexcept {
  remove(job, emptied);
  ++size_;
  job.wanted_by = &lender;
  wanted_.push_back(job);
}

job_entry* job_queue::claim_wanted_by(const job_entry& lender) noexcept {
  for (job_entry* each = wanted_.front(); each != nullptr; each = job_list::after(*each)) {
    if (each->wanted_by != &lender || !claim_job(*each->task)) continue;
    wanted_.remove(*each);
    --size_;
    return each;
  }
  return nullptr;
}

void job_queue::forget_lender(const job_entry& lender) noexcept {
  for (job_entry* each = wanted_.front(); each != nullptr; each = job_list::after(*each)) {
    if (each->wanted_by == &lender) each->wanted_by = each;  // it keeps its place, and no running job matches
  }
}

}  // namespace plait::detail
