// Fork-join over the indices of a range.
//
// A *runner* is a child task that claims indices and runs them one after another. While indices remain it keeps one
// spare runner on offer, which starts only if another processor steals it or this one's branch has to wait. So a tree
// is walked depth first, and a branch that is not stolen costs no task and no trip through a queue.
#pragma once

#include <plait/runtime/lowlevel/children.hpp>

namespace plait::detail {

class fork_group {
 public:
  /// Returns the coroutine of one index, which returns to `from`.
  using branch_starter = resumption (*)(void* context, std::size_t index, call& from);
  /// Runs a chunk of indices on the spot.
  using chunk_runner = void (*)(void* context, std::size_t first, std::size_t last);

  /// With `run_all`, branches start even after cancellation or a failure, and so run to their first wait.
  fork_group(std::size_t count, branch_starter start, void* context, bool run_all, spawn_site site) noexcept
      : count_(count), start_(start), context_(context), site_(site), run_all_(run_all) {}
  fork_group(std::size_t count, chunk_runner run, void* context, spawn_site site) noexcept
      : count_(count), run_(run), context_(context), site_(site) {}

  /// Await it once, and then look whether it has `failed`.
  lowlevel::children::settle_awaiter run();
  bool failed() const noexcept { return children_.has_error() || children_.interrupted(); }
  fail_with failure() { return fail_with(children_.take_failure()); }

 private:
  struct runner;

  lowlevel::children children_;
  std::atomic<std::size_t> next_{0};
  std::atomic<std::size_t> runners_{0};  // that have started
  const std::size_t count_;
  const branch_starter start_ = nullptr;
  const chunk_runner run_ = nullptr;
  void* const context_;
  const spawn_site site_;
  const bool run_all_ = false;
};

/// A `fork_group` whose branches or chunks come from a callable, which must outlive it.
template <class Start>
fork_group fork_branches(std::size_t count, Start& start, bool run_all, spawn_site site) noexcept {
  const auto erased = [](void* f, std::size_t index, call& from) { return (*static_cast<Start*>(f))(index, from); };
  return {count, erased, &start, run_all, site};
}

template <class Run>
fork_group fork_chunks(std::size_t count, Run& run, spawn_site site) noexcept {
  const auto erased = [](void* f, std::size_t first, std::size_t last) { (*static_cast<Run*>(f))(first, last); };
  return {count, erased, &run, site};
}

}  // namespace plait::detail
