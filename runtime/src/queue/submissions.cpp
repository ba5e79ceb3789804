#include "queue/submissions.hpp"

#include "policy/admission.hpp"

#include <algorithm>
#include <bit>
#include <cassert>
#include <utility>

namespace plait::detail {
namespace {

constexpr std::uint64_t fixed_lists = 0b11;

/// The first index of a set bit for which `wanted` holds, or -1.
template <class Wanted>
int find_bit(std::uint64_t bits, Wanted wanted) noexcept {
  for (; bits != 0; bits &= bits - 1) {
    if (wanted(static_cast<std::size_t>(std::countr_zero(bits)))) return std::countr_zero(bits);
  }
  return -1;
}

}  // namespace

submissions::list* submissions::find(submission_id id) noexcept {
  if (last_found_->id == id) return last_found_;
  const int index = find_bit(in_use_, [&](std::size_t each) { return lists_[each].id == id; });
  return index < 0 ? nullptr : last_found_ = &lists_[static_cast<std::size_t>(index)];
}

submissions::list* submissions::find_or_claim(submission_id id) noexcept {
  if (list* found = find(id)) return found;
  const auto index = static_cast<std::size_t>(std::countr_one(in_use_ | fixed_lists));
  if (index == lists_.size()) return nullptr;
  in_use_ |= std::uint64_t{1} << index;
  lists_[index].id = id;
  return last_found_ = &lists_[index];
}

submissions::list& submissions::list_for(submission_id id) noexcept {
  if (!is_submission(id)) return lists_[id];
  list* own = find_or_claim(id);
  return own != nullptr ? *own : lists_[no_submission];
}

void submissions::update(list& changed) noexcept {
  const bool closed = changed.long_jobs >= std::max(procs_, changed.admitted);
  closed_count_ += static_cast<int>(closed) - static_cast<int>(std::exchange(changed.closed, closed));
  const bool serves = !closed && !changed.tasks.empty();
  if (serves && !changed.in_rotation) rotation_.push_back(changed);
  if (!serves && changed.in_rotation) {
    if (rotation_.front() == &changed) turn_began_ = never;
    rotation_.remove(changed);
  }
  changed.in_rotation = serves;
  if (changed.tasks.empty() && changed.long_jobs == 0) {
    in_use_ &= ~(std::uint64_t{1} << (&changed - lists_.data()));
    changed.id = no_submission;
    changed.job_time = 0;
  }
}

bool submissions::has_work_besides(submission_id own) const noexcept {
  const list* first = rotation_.front();
  return first != nullptr &&
         (first != rotation_.back() || !is_submission(own) || first->id != own || first->admitted > procs_);
}

bool submissions::is_closed(submission_id id) noexcept {
  const list* found = find(id);
  return found != nullptr && found->closed;
}

bool submissions::uses_any_of(submission_id first, submission_id last) const noexcept {
  return find_bit(in_use_, [&](std::size_t each) { return lists_[each].id >= first && lists_[each].id <= last; }) >= 0;
}

std::size_t submissions::size() const noexcept {
  std::size_t total = 0;
  for (const list& each : lists_) total += each.tasks.size();
  return total;
}

std::size_t submissions::size(submission_id id) noexcept {
  const list* found = find(id);
  return found != nullptr ? found->tasks.size() : 0;
}

void submissions::push_back(runnable task) noexcept {
  list& to = list_for(task.submission());
  to.tasks.push_back(task);
  if (to.tasks.size() == 1) update(to);
}

void submissions::push_front(std::span<const runnable> tasks) noexcept {
  list& to = list_for(tasks.front().submission());
  for (std::size_t left = tasks.size(); left > 0; --left) to.tasks.push_front(tasks[left - 1]);
  update(to);
}

std::span<runnable> submissions::take(std::span<runnable> into, nanos now, nanos time_slice) noexcept {
  if (rotation_.empty()) return {};
  if (now - turn_began_ >= time_slice && rotation_.front() != rotation_.back()) {
    rotation_.push_back(*rotation_.pop_front());
    turn_began_ = never;
  }
  if (turn_began_ == never) {
    turn_began_ = now;
    taken_in_turn_ = 0;
  }
  list& from = *rotation_.front();
  const std::size_t most = std::min(taken_in_turn_, from.tasks.size() / static_cast<std::size_t>(procs_)) + 1;
  const std::span taken = from.tasks.pop(into.first(std::min(into.size(), most)));
  taken_in_turn_ += taken.size();
  if (from.tasks.empty()) update(from);
  return taken;
}

void submissions::set_procs(int procs) noexcept {
  procs_ = procs;
  for (list& each : lists_) update(each);
}

bool submissions::add_long_job(submission_id id, nanos now) noexcept {
  list* own = find_or_claim(id);
  if (own == nullptr) return false;
  ++own->long_jobs;
  own->changed = now;
  update(*own);
  return true;
}

void submissions::remove_long_job(submission_id id, nanos job_time, nanos now) noexcept {
  list& own = *find(id);
  --own.long_jobs;
  own.admitted = 0;
  own.changed = now;
  if (job_time != 0) own.job_time = job_time;
  update(own);
}

void submissions::admit_overdue(nanos now, bool all_blocked) noexcept {
  for (list& each : lists_) {
    if (!each.closed || now - each.changed < admission_delay(each.long_jobs, procs_, each.job_time, all_blocked))
      continue;
    each.admitted = each.long_jobs + 1;
    update(each);
  }
}

void submissions::check_invariants() const noexcept {
  [[maybe_unused]] const auto is_consistent = [&](const list& each) {
    const bool used = (in_use_ >> (&each - lists_.data()) & 1) != 0;
    return used == is_submission(each.id) && each.in_rotation == (!each.closed && !each.tasks.empty()) &&
           each.long_jobs >= 0;
  };
  assert(is_consistent(*last_found_) && (rotation_.empty() || is_consistent(*rotation_.front())));
  assert(closed_count_ >= 0 && closed_count_ <= std::popcount(in_use_));
}

}  // namespace plait::detail
