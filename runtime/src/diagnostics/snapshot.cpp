#include "diagnostics/snapshot.hpp"

#include <plait/runtime/detail/fork_join.hpp>
#include <plait/runtime/lowlevel/after_fork.hpp>
#include <plait/runtime/spawn.hpp>

#include "diagnostics/awaits.hpp"
#include "diagnostics/wait_clock.hpp"
#include "scheduler/scheduler.hpp"
#include "structured/child_shard.hpp"
#include "task/task_locals.hpp"
#include "task/task_walk.hpp"
#include "task/tasks.hpp"

#include <unordered_map>

namespace plait::detail {

/// What the snapshot may see of a group.
struct group_inspector {
  /// The group that a task waits for at `where`, if any.
  static lowlevel::children* awaited_at(resumption where) noexcept {
    step* next = where.as_step();
    if (next == nullptr || next->run != &lowlevel::children::join_awaiter::wake) return nullptr;
    return &static_cast<lowlevel::children::join_awaiter*>(next)->group_;
  }

  static const awaiting_step& awaiter_in(const fork_join& fork) noexcept { return fork; }

  static void await_unlock(lowlevel::children& group) noexcept { const lowlevel::spin_guard guard(group.lock_); }

  /// Adds its children to the tree, each with a reference.
  static void add_children(lowlevel::children& group, std::vector<task_sample>& tree, std::size_t parent) {
    for (;;) {
      std::size_t needed = tree.size() + 1;
      {
        const lowlevel::spin_guard guard(group.lock_);
        for_each_child(group, [&](child_record& /*child*/, bool /*held*/) { ++needed; });
        if (needed <= tree.capacity()) return add_all(group, tree, parent);
      }
      tree.reserve(2 * needed);  // not under the lock
    }
  }

  /// The same for the runners of the forks whose branches the task is in.
  static void add_runners(std::vector<task_sample>& tree, std::size_t owner) {
    struct let_go {
      void operator()(lowlevel::children* group) const noexcept { group->let_go(); }
    };
    task_record& task = *tree[owner].record;
    if ((task.status().load(std::memory_order_relaxed) & status::forks) == 0) return;
    std::vector<std::unique_ptr<lowlevel::children, let_go>> groups;
    for (std::size_t needed = 0;; groups.reserve(2 * std::exchange(needed, 0))) {  // not under the lock
      const lowlevel::spin_guard guard(task);
      const auto& forks = task.extras->open_forks;
      for (const fork_join* each = forks.front(); each != nullptr; each = forks.after(*each)) ++needed;
      if (needed > groups.capacity()) continue;
      for (fork_join* each = forks.front(); each != nullptr; each = forks.after(*each))
        groups.emplace_back(&each->runners())->hold();
      break;
    }
    for (const auto& group : groups) add_children(*group, tree, owner);
  }

 private:
  template <class Visit>
  static void for_each_child(lowlevel::children& group, Visit visit) {
    const auto visit_all = [&](const lowlevel::intrusive_list<child_record>& list) {
      for (child_record* each = list.front(); each != nullptr; each = list.after(*each))
        visit(*each, &list == &group.held_);
    };
    for (child_shard* each = group.shards_.front(); each != nullptr; each = decltype(group.shards_)::after(*each)) {
      const lowlevel::spin_guard guard(each->lock);
      visit_all(each->members);
    }
    visit_all(group.running_);
    visit_all(group.held_);
  }

  static void add_all(lowlevel::children& group, std::vector<task_sample>& tree, std::size_t parent) {
    const auto add = [&](child_record& child, bool held) {
      child.status().fetch_add(status::reference, std::memory_order_relaxed);
      tree.push_back({.record = &child, .parent = parent, .is_body = &child == group.body_, .held = held});
    };
    if (group.body_ != nullptr) {
      tree[parent].body = tree.size();
      add(*group.body_, false);
    }
    for_each_child(group, add);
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
      const bool cancelled = (now & (status::cancelled | status::uncancellable)) == status::cancelled;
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

/// Gives up the references to the children in it.
class referenced_tree {
 public:
  referenced_tree(scheduler& owner, task_record& root) : members{{.record = &root}}, owner_(owner) {}
  referenced_tree(const referenced_tree&) = delete;
  referenced_tree& operator=(const referenced_tree&) = delete;
  ~referenced_tree() {
    for (const task_sample& child : std::span(members).subspan(1)) release_on_worker(owner_, *child.record);
  }

  std::vector<task_sample> members;

 private:
  scheduler& owner_;
};

using running_tasks = std::unordered_map<const task_record*, thread_sample>;

void examine(std::vector<task_sample>& tree, std::size_t member, const running_tasks& running) {
  task_sample& seen = tree[member];
  seen.name = own_name(*seen.record);
  const borrowed_task task(*seen.record);
  seen.cancelled = (task.status_seen() & (status::cancelled | status::cancel_pending)) != 0;
  if (task.is_mine()) {
    seen.waits_for = status::reason_in(task.status_seen());
    seen.waits_since = parked_since(*seen.record);
    for_each_parked_await(seen.record->resume, [&](std::source_location await, const void* frame) {
      seen.awaits.push_back(await);
      seen.code.push_back(*static_cast<const std::uintptr_t*>(frame));
      return true;
    });
    seen.locals = shown_locals(*seen.record);
  } else if (const auto found = running.find(seen.record); found != running.end()) {
    seen.runs_on = found->second;
  }
  if (task.group() != nullptr) group_inspector::add_children(*task.group(), tree, member);
  group_inspector::add_runners(tree, member);
}

/// Never destroyed: a runtime may stop while the program exits.
std::recursive_mutex& snapshot_turn() noexcept {
  alignas(std::recursive_mutex) static std::array<std::byte, sizeof(std::recursive_mutex)> place;
  static auto* const only = ::new (place.data()) std::recursive_mutex;
  return *only;
}

[[gnu::constructor]] void mend_snapshots_after_fork() {
  snapshot_turn();  // now, so that no fork finds another thread creating it
  lowlevel::after_fork([] { std::construct_at(&snapshot_turn()); });
}

}  // namespace

std::unique_lock<std::recursive_mutex> exclude_snapshots() { return std::unique_lock(snapshot_turn()); }

void release_on_worker(scheduler& owner, task_record& task) noexcept {
  // Acquire and release, as in release().
  for (std::uint32_t seen = task.status().load(std::memory_order_acquire); seen >= 2 * status::reference;) {
    if (task.status().compare_exchange_weak(seen, seen - status::reference, std::memory_order_acq_rel)) return;
  }
  const bool has_destructors =
      task.kind->destroy != nullptr || task.extras != nullptr || (task.traits & traits::failed) != 0;
  if (!has_destructors || owner.stopping()) return release(task);
  try {
    spawn_on(owner, PLAIT_HERE, [&task] { release(task); });
  } catch (const std::bad_alloc&) {
    release(task);
  }
}

void for_each_task_tree(scheduler& owner, const std::function<void(task_tree)>& visit) {
  const auto turn = exclude_snapshots();
  running_tasks running;
  for (const thread_sample& each : sample_threads(owner)) running.emplace(each.task, each);
  std::exception_ptr failure;
  const auto visit_tree = [&](task_record& root) noexcept {
    if (failure) return;
    try {
      referenced_tree tree(owner, root);
      for (std::size_t next = 0; next < tree.members.size(); ++next) examine(tree.members, next, running);
      visit(tree.members);
    } catch (...) {
      failure = std::current_exception();
    }
  };
  for_each_root_task(owner.id(), visit_tree, [&](task_record& root) { release_on_worker(owner, root); });
  if (failure) std::rethrow_exception(failure);
}

const awaiting_step& awaiter_in(const fork_join& fork) noexcept { return group_inspector::awaiter_in(fork); }

std::size_t principal_of(task_tree tree, std::size_t member) noexcept {
  while (tree[member].is_body) member = tree[member].parent;
  return member;
}

}  // namespace plait::detail
