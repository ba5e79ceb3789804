#include "observe/census.hpp"

#include <plait/runtime/spawn.hpp>

#include "block_pool.hpp"
#include "scheduler.hpp"
#include "tasks.hpp"

#include <unordered_map>

namespace plait::detail {

/// What the census may see of a group.
struct group_inspector {
  /// The group that a task waits for at `where`, if any.
  static lowlevel::children* awaited_at(resumption where) noexcept {
    step* next = where.as_step();
    if (next == nullptr || next->run != &lowlevel::children::join_awaiter::wake) return nullptr;
    return &static_cast<lowlevel::children::join_awaiter*>(next)->group_;
  }

  static void await_unlock(lowlevel::children& group) noexcept { const lowlevel::spin_guard guard(group.lock_); }

  /// Adds its children to the family, each with a reference.
  static void pin_children(lowlevel::children& group, std::vector<task_sighting>& family, std::size_t parent) {
    for (;;) {
      std::size_t needed = family.size() + 1;
      {
        const lowlevel::spin_guard guard(group.lock_);
        for_each_child(group, [&](child_record& /*child*/, bool /*held*/) { ++needed; });
        if (needed <= family.capacity()) return pin_all(group, family, parent);
      }
      family.reserve(2 * needed);  // not under the lock
    }
  }

 private:
  template <class Visit>
  static void for_each_child(lowlevel::children& group, Visit visit) {
    const auto visit_all = [&](const lowlevel::intrusive_list<child_record>& list) {
      for (child_record* each = list.front(); each != nullptr; each = list.after(*each))
        visit(*each, &list == &group.held_);
    };
    for (cohort* each = group.cohorts_.front(); each != nullptr; each = decltype(group.cohorts_)::after(*each)) {
      const lowlevel::spin_guard guard(each->lock);
      visit_all(each->members);
    }
    visit_all(group.running_);
    visit_all(group.held_);
  }

  static void pin_all(lowlevel::children& group, std::vector<task_sighting>& family, std::size_t parent) {
    const auto pin = [&](child_record& child, bool held) {
      child.status().fetch_add(status::reference, std::memory_order_relaxed);
      family.push_back({.record = &child, .parent = parent, .is_lead = &child == group.lead_, .held = held});
    };
    if (group.lead_ != nullptr) {
      family[parent].lead = family.size();
      pin(*group.lead_, false);
    }
    for_each_child(group, pin);
  }
};

namespace {

class borrowed_task {
 public:
  explicit borrowed_task(task_record& task) noexcept : task_(task), seen_(task.status().load()) {
    // Acquire: ticket::park() has published the frames.
    while (is_mine() && !task.status().compare_exchange_weak(seen_, seen_ & ~status::parked)) {
    }
    if (is_mine()) group_ = group_inspector::awaited_at(task.resume);
  }
  borrowed_task(const borrowed_task&) = delete;
  borrowed_task& operator=(const borrowed_task&) = delete;

  ~borrowed_task() {
    if (!is_mine()) return;
    std::uint32_t now = task_.status().load();
    std::uint32_t next = 0;
    do {
      const bool claimed = ((now ^ seen_) & status::epoch) != 0;
      const bool cancelled = (now & (status::cancelled | status::deaf)) == status::cancelled;
      next = now | status::parked;
      if (claimed || cancelled) next = claimed ? now : lowlevel::ticket::claimed(now);
    } while (!task_.status().compare_exchange_weak(now, next));
    if ((next & status::parked) != 0) return;
    // A parent that has been woken takes it that its last child has left the group's lock.
    if (group_ != nullptr) group_inspector::await_unlock(*group_);
    lowlevel::schedule(task_, false);
  }

  /// False if the task was not waiting.
  bool is_mine() const noexcept { return (seen_ & status::parked) != 0; }
  std::uint32_t status_seen() const noexcept { return seen_; }
  lowlevel::children* group() const noexcept { return group_; }

 private:
  task_record& task_;
  std::uint32_t seen_;
  lowlevel::children* group_ = nullptr;
};

std::vector<std::source_location> awaits_from(resumption where) {
  if (step* next = where.as_step()) where = static_cast<awaiting_step*>(next)->coroutine();
  std::vector<std::source_location> awaits;
  // A caller that is a step runs the branches of a fork, and has no caller of its own.
  while (void* frame = where.as_frame()) {
    const promise_base& promise = std::coroutine_handle<promise_base>::from_address(frame).promise();
    awaits.push_back(promise.last_await(frame));
    where = promise.caller();
  }
  return awaits;
}

/// Gives up the references to the children in it.
class pinned_family {
 public:
  pinned_family(const scheduler& owner, task_record& root) : members{{.record = &root}}, owner_(owner) {}
  pinned_family(const pinned_family&) = delete;
  pinned_family& operator=(const pinned_family&) = delete;
  ~pinned_family() {
    for (const task_sighting& child : std::span(members).subspan(1)) release_on_worker(owner_, *child.record);
  }

  std::vector<task_sighting> members;

 private:
  const scheduler& owner_;
};

using running_tasks = std::unordered_map<const task_record*, thread_sighting>;

void examine(std::vector<task_sighting>& family, std::size_t member, const running_tasks& running) {
  task_sighting& seen = family[member];
  seen.name = own_name(*seen.record);
  const borrowed_task task(*seen.record);
  seen.cancelled = (task.status_seen() & (status::cancelled | status::withheld)) != 0;
  if (!task.is_mine()) {
    if (const auto found = running.find(seen.record); found != running.end()) seen.runs_on = found->second;
    return;
  }
  seen.waits_for = status::reason_in(task.status_seen());
  seen.awaits = awaits_from(seen.record->resume);
  if (task.group() != nullptr) group_inspector::pin_children(*task.group(), family, member);
}

}  // namespace

std::unique_lock<std::recursive_mutex> exclude_census() {
  static std::recursive_mutex turn;
  return std::unique_lock(turn);
}

void release_on_worker(const scheduler& owner, task_record& task) noexcept {
  // Acquire and release, as in release().
  for (std::uint32_t seen = task.status().load(std::memory_order_acquire); seen >= 2 * status::reference;) {
    if (task.status().compare_exchange_weak(seen, seen - status::reference, std::memory_order_acq_rel)) return;
  }
  const bool has_destructors =
      task.kind->destroy != nullptr || task.extras != nullptr || (task.traits & traits::failed) != 0;
  if (!has_destructors || owner.stopping()) return release(task);
  try {
    spawn_on(registration::find(owner.id()), PLAIT_HERE, [&task] { release(task); });
  } catch (const std::bad_alloc&) {
    release(task);
  }
}

void for_each_family(const scheduler& owner, const std::function<void(task_family)>& visit) {
  const auto turn = exclude_census();
  running_tasks running;
  for (const thread_sighting& each : sight_threads(owner)) running.emplace(each.task, each);
  std::exception_ptr failure;
  const auto visit_family = [&](task_record& root) noexcept {
    if (failure) return;
    try {
      pinned_family family(owner, root);
      for (std::size_t next = 0; next < family.members.size(); ++next) examine(family.members, next, running);
      visit(family.members);
    } catch (...) {
      failure = std::current_exception();
    }
  };
  for_each_root_task(owner.id(), visit_family, [&](task_record& root) { release_on_worker(owner, root); });
  if (failure) std::rethrow_exception(failure);
}

std::size_t principal_of(task_family family, std::size_t member) noexcept {
  while (family[member].is_lead) member = family[member].parent;
  return member;
}

}  // namespace plait::detail
