// How `when_all` runs its branches.
//
// The awaiting task, its *owner*, calls them one after another, as it would call any coroutine. While some remain, an
// offer lies in its processor's queue, and the owner takes that back before the last. So a fork that nobody steals from
// makes no task, and uses no lock and no atomic instruction.
//
// Whoever takes the offer instead, because it is idle or because a branch has had to wait, *opens* the fork: it makes a
// `fork_group`, whose runners are children of the owner and share the remaining branches with it. The owner joins them
// when it has no branch left to start.
//
// The owner yields only before it posts the offer or claims a branch, so a later branch does not pass one that it has.
#pragma once

#include <plait/runtime/detail/fork.hpp>

namespace plait::detail {

struct task_locals;

/// The forks whose branches a task is in lie one inside another. The outermost has the depth 1.
struct fork_depths {
  std::uint64_t present = 0;
  std::uint64_t named = 0;  // of the fork whose branch gave the task its name
};

/// Its `task_record` is the offer, whose `link` is the owner.
class fork_join : public task_record, public lowlevel::list_links, awaiting_step, call {
 public:
  explicit fork_join(spawn_site from) noexcept { site.set(from.where); }  // NOLINT(*-member-init, *UninitializedObject)
  /// Only before it is awaited.
  fork_join(fork_join&& other) noexcept : fork_join(spawn_site(other.site.get())) {}
  fork_join& operator=(fork_join&&) = delete;
  ~fork_join() {}  // NOLINT(*-use-equals-default): `conclude` destroys the group

  /// For `await_suspend`: false if all the branches have ended. `Start` is a function of this object, an index and a
  /// `call`, which returns the branch that returns there.
  template <fork_group::branch_starter Start>
  [[gnu::always_inline]] bool start(std::coroutine_handle<> awaiting, std::size_t count) {
    coroutine_ = awaiting;
    run = &resume_owner;
    caller = static_cast<step&>(*this);
    branches_.next = 1;
    branches_.count = count;
    branches_.start = Start;
    is_ = {.offered = count > 1, .to_conclude = count == 0, .open = false, .padding = false};
    if (count == 0) return false;
    if (!(count > 1 ? begin<true>(this_thread()) : begin<false>(this_thread()))) [[unlikely]]
      return true;

    // The usual course of `run_from`, which the compiler can unroll.
    for (std::size_t index = 0;;) {
      if (!call_in_place<false>(this_thread(), Start(this, index, *this), static_cast<step&>(*this))) return true;
      if (error) [[unlikely]]
        return finish();
      if (++index == count) return is_.offered && finish();
      if (const std::size_t claimed = claim(this_thread()); claimed != index) [[unlikely]]
        return run_from(claimed);
    }
  }

  /// For `await_resume`: throws unless every branch has returned.
  void check() {
    if (is_.to_conclude || depths_->named == depth_) [[unlikely]]
      return conclude();
    depths_->present = depth_ - 1;
  }

  // For the runtime.

  std::uint64_t depth() const noexcept { return depth_; }
  /// Only while it is open.
  lowlevel::children& runners() noexcept { return shared_.group.children(); }

  /// For a worker that has taken the offer from a queue: returns the runner that goes on with it, or null.
  task_record* accept() noexcept;
  /// For a runner whose branch has failed: cancels the others, also the one that the owner is in.
  void fail(std::exception_ptr failure) noexcept;
  /// Cancels `owner`, and the runners of its open forks. With `inside`, only until the owner leaves that fork.
  static void cancel_owner(task_record& owner, const fork_join* inside) noexcept;

 private:
  friend group_inspector;

  /// What an open fork needs besides.
  struct shared_part {
    explicit shared_part(fork_join& fork) noexcept;
    fork_group group;
    lowlevel::children::settle_awaiter join;
    fork_join* next_to_cancel = nullptr;
    cancel_cause cause = cancel_cause::none;  // with which the owner's cancellation has been passed on
    bool owner_has_left = false;
  };

  /// What `claim` returns once it has put the owner back in a queue.
  static constexpr std::size_t yielded = SIZE_MAX;

  task_record& owner() const noexcept { return *static_cast<task_record*>(link); }

  /// Runs the branch that the owner has claimed, if any, and those that it then claims. True if the owner has
  /// suspended, after which the fork may be another thread's.
  bool run_from(std::size_t index) noexcept;

  /// False if the owner has suspended.
  template <bool Offers>
  bool begin(thread_context& thread);
  bool begin_first();
  bool begin_slowly() noexcept;
  void enter(task_record& task) noexcept;
  void begin_later() noexcept;
  static void resume_owner(step& woken) noexcept;
  void go_on_from(std::size_t index) noexcept;
  std::size_t yield_owner() noexcept;
  bool start_in_child();
  bool post_alone(thread_context& thread) noexcept;
  bool post_and_wake(bool may_pause) noexcept;
  std::size_t claim(thread_context& thread) noexcept;
  bool finish() noexcept;
  void leave() noexcept;
  void conclude();

  branch_source branches_;
  task_locals* locals_;  // the owner's values when it forked
  fork_depths* depths_;  // the owner's; null if it runs no branch itself
  std::uint64_t depth_;
  struct {
    bool offered;  // for the owner: it has not taken its offer back
    bool to_conclude;
    bool open;     // under the owner's lock
    bool padding;  // so that one store sets them all
  } is_;
  union {
    shared_part shared_;  // NOLINT(readability-identifier-naming): private, as the union is
  };
};

}  // namespace plait::detail
