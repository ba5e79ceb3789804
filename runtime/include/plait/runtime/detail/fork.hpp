// Fork-join over the indices of a range.
//
// A *runner* is a child task that claims indices and runs them one after another. While indices remain it keeps one
// spare runner on offer, which starts only if another processor steals it or this one's branch has to wait. So a tree
// is walked depth first, and a branch that is not stolen costs no task and no trip through a queue.
#pragma once

#include <plait/runtime/lowlevel/children.hpp>

namespace plait::detail {

class fork_join;
struct task_locals;

/// The indices of a fork, and how to run them.
struct branch_source {
  /// The first index that nobody has claimed. Use it through `claimed`, unless no other thread knows the fork.
  std::size_t next;
  std::size_t count;
  /// Returns the coroutine of one index, which returns to `from`. Null if the indices are run in chunks.
  resumption (*start)(void* context, std::size_t index, call& from);
  void* context;

  std::atomic_ref<std::size_t> claimed() noexcept { return std::atomic_ref(next); }
  /// The count or more if none is left.
  std::size_t claim() noexcept { return claimed().fetch_add(1, std::memory_order_relaxed); }
};

class fork_group {
 public:
  using branch_starter = decltype(branch_source::start);
  /// Runs a chunk of indices on the spot.
  using chunk_runner = void (*)(void* context, std::size_t first, std::size_t last);

  /// For a loop, which skips its remaining indices after cancellation or a failure.
  fork_group(std::size_t count, branch_starter start, chunk_runner run, void* context, spawn_site site) noexcept
      : own_indices_{0, count, start, context}, run_(run), site_(site) {}
  /// For a `fork_join`, whose branches start even then, and so run to their first wait.
  fork_group(branch_source& branches, task_record& parent, spawn_site site) noexcept
      : children_(parent), own_indices_{}, indices_(branches), site_(site), run_all_(true) {}

  /// Await it once, and then look whether it has `failed`.
  lowlevel::children::settle_awaiter run() {
    start_body();
    return children_.settle();
  }
  bool failed() const noexcept { return children_.has_error() || children_.interrupted(); }
  fail_with failure() { return fail_with(children_.take_failure()); }

  // For `fork_join`.
  lowlevel::children& children() noexcept { return children_; }
  void start_body();
  /// In place of a body: the parent runs branches itself, and has made an offer.
  void share_with(fork_join& parent) noexcept;
  /// The runner that that offer becomes.
  task_record& create_runner(task_locals* inherited);

 private:
  struct runner;

  lowlevel::children children_;
  branch_source own_indices_;
  branch_source& indices_ = own_indices_;
  std::atomic<std::size_t> runners_{0};  // that have started
  fork_join* sharer_ = nullptr;
  const chunk_runner run_ = nullptr;
  const spawn_site site_;
  const bool run_all_ = false;
};

/// A `fork_group` whose branches or chunks come from a callable, which must outlive it.
template <class Start>
fork_group fork_branches(std::size_t count, Start& start, spawn_site site) noexcept {
  const auto erased = [](void* f, std::size_t index, call& from) { return (*static_cast<Start*>(f))(index, from); };
  return {count, erased, nullptr, &start, site};
}

template <class Run>
fork_group fork_chunks(std::size_t count, Run& run, spawn_site site) noexcept {
  const auto erased = [](void* f, std::size_t first, std::size_t last) { (*static_cast<Run*>(f))(first, last); };
  return {count, nullptr, erased, &run, site};
}

}  // namespace plait::detail
