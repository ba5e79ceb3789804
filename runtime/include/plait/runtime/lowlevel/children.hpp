// Structured concurrency: a task's children, which end before it goes on.
//
// The parent is parked in `join` while its children run. Cancellation and the deadline wake it, and it cancels the
// children itself, so they flow down a tree of any depth with no recursion and no lock held across levels.
#pragma once

#include <plait/runtime/cancel_cause.hpp>
#include <plait/runtime/detail/binding.hpp>
#include <plait/runtime/detail/record.hpp>
#include <plait/runtime/lowlevel/spin_lock.hpp>
#include <plait/runtime/sleep.hpp>

#include <span>
#include <variant>

namespace plait {
namespace lowlevel {
class children;
}
namespace detail {

struct child_shard;
struct group_inspector;

struct child_record : task_record, lowlevel::list_links {
  bool cancel_sent = false;  // its group has cancelled it
  bool offering = false;     // it has forked a sibling, and not retracted one
  bool has_strand = false;   // its strand was handed to it while it waited
  bool joining = false;      // it is bound, and waits for its own children
  std::atomic<bool> in_shard{false};
  std::atomic<cancel_cause> cause{cancel_cause::none};  // none if it is not cancelled, or started so like its parent
  union {                                               // bound children form no shards
    child_record* next_bound = nullptr;
    child_shard* shard;
  };
};

/// Where a group's children find the name that they inherit. The lock of the group's parent guards it.
struct name_shortcut {
  const lowlevel::children* to = nullptr;  // the group whose parent has it; null if no ancestor has one
  std::uint64_t epoch = 0;                 // `to` is good while this is the present one
  bool passed = false;                     // somebody has found the parent without a name
};

/// Null if the task has none.
inline const binding* binding_of(const task_record& task) noexcept;

/// For a task that is cancelled, and has not ended. Failures in its forks that are deeper than `fork` do not count.
cancel_cause cause_of_cancellation(task_record& task, std::uint64_t fork = UINT64_MAX - 1) noexcept;

/// Cancels the child, which keeps the cause of its first cancellation. Threads: any that holds a reference.
void cancel_child(child_record& child, cancel_cause cause) noexcept;

}  // namespace detail

namespace lowlevel {

/// Create it in a task, call `start_body`, and await `join` at once. The body and its siblings may add more children.
class children {
 public:
  /// The timer that bounds a join, or null.
  using join_deadline = std::variant<sleep_operation*, clock_sleep_operation*>;

  class [[nodiscard]] join_awaiter : public native_awaiter, detail::awaiting_step {
   public:
    explicit join_awaiter(children& group, join_deadline deadline) noexcept : awaiting_step{}, group_(group) {
      group.deadline_ = deadline;
    }
    bool await_ready() const noexcept { return false; }
    void await_suspend(std::coroutine_handle<> coroutine) noexcept;
    void await_resume() const {
      if (group_.error_) [[unlikely]]
        std::rethrow_exception(std::exchange(group_.error_, nullptr));
    }

   private:
    friend detail::group_inspector;

    static void wake(detail::step& woken) noexcept;
    bool park(ticket wait) noexcept;
    void advance(bool woken) noexcept;

    children& group_;
    waiter waiter_;
  };

  children() noexcept : children(*detail::this_thread().task) {}
  explicit children(detail::task_record& parent) noexcept : parent_(parent) {}
  children(const children&) = delete;
  children& operator=(const children&) = delete;
  ~children() = default;

  /// The child that runs in the parent's place, on its thread and in its slice.
  template <class T>
  void start_body(task<T> body, detail::slot<T>& result, spawn_site site) {
    body.require_valid();
    auto& child = detail::create_record<detail::result_record<detail::child_record, void>>(site, detail::traits::body);
    child.resume = body.release(result);
    start_body(child);
  }

  /// Queues a child behind this processor's other tasks. Threads: any.
  template <class... Parts>
  void spawn(spawn_site site, Parts&&... parts) {
    adopt(detail::make_record<detail::child_record>(site, std::forward<Parts>(parts)...));
  }

  /// The same, and returns the child with a reference, which the caller must release.
  template <class... Parts>
  detail::child_record& spawn_retained(spawn_site site, Parts&&... parts) {
    return adopt_retained(detail::make_record<detail::child_record>(site, std::forward<Parts>(parts)...));
  }

  /// Holds spawned children back while `most` of them are running. Call it before the first.
  void limit(std::size_t most) noexcept { limit_ = most; }

  /// Cancels every child, and those to come; the body only if `body_too`. Threads: any.
  void cancel(bool body_too = true, cancel_cause cause = cancel_cause::request) noexcept;

  /// Waits until every child has ended, and rethrows the first exception, which cancelled the rest. If `deadline` ends
  /// first, or the parent is cancelled, it cancels them and still waits.
  join_awaiter join(join_deadline deadline = {}) noexcept { return join_awaiter(*this, deadline); }

  /// `join`, but it leaves the exception for `take_failure`.
  struct [[nodiscard]] settle_awaiter : join_awaiter {
    using join_awaiter::join_awaiter;
    void await_resume() const noexcept {}
  };
  settle_awaiter settle(join_deadline deadline = {}) noexcept { return settle_awaiter(*this, deadline); }
  bool has_error() const noexcept { return static_cast<bool>(error_); }
  /// The first exception, or else the one that `throw_interrupted` throws.
  std::exception_ptr take_failure() { return error_ ? std::exchange(error_, nullptr) : interruption(); }

  /// After `join`: whether any child ended by cancellation, and whether the body did.
  bool interrupted() const noexcept { return interrupted_; }
  bool body_interrupted() const noexcept { return body_interrupted_; }
  /// After `join`: whether the deadline is why they were cancelled.
  bool timed_out() const noexcept { return timed_out_; }
  /// For a result that is missing because a child was interrupted: throws `cancelled` if the parent is, and else
  /// `system_error(operation_canceled)`.
  [[noreturn]] void throw_interrupted() const { std::rethrow_exception(interruption()); }

  /// Waits until a spawned child would start at once.
  class [[nodiscard]] vacancy_operation : public retrying_operation<vacancy_operation> {
   public:
    static constexpr wait_reason reason = wait_reason::children;
    explicit vacancy_operation(children& group) noexcept : group_(&group) {}
    static bool consumed() noexcept { return false; }
    bool attempt() const noexcept;
    bool enlist() noexcept;
    void delist() noexcept;
    static void take() noexcept {}

   private:
    children* group_;
  };

  // For the runtime.
  /// The rules for these children, which are the parent's unless `bind` is called before the first; null if there are
  /// none.
  const detail::binding* bound() const noexcept { return binding_; }
  void bind(const detail::binding& rules) noexcept { binding_ = &rules; }
  void start_body(detail::child_record& child) noexcept;
  /// For a running child: offers a sibling to idle processors, at most one. This processor starts its newest offer
  /// first, and others take its oldest. An offer costs no lock unless it starts, when it must call `link_offer` first.
  void fork(detail::child_record& owner, detail::child_record& offer) noexcept;
  void link_offer(detail::child_record& offer) noexcept;
  /// Drops this processor's newest offer unstarted, if it is one of these children. It must need no destruction.
  void retract(detail::child_record& owner) noexcept;
  /// In place of `start_body`, for a parent that goes on running, and has made one offer. Whoever cancels the parent
  /// must cancel the group too, until the parent joins it.
  void run_beside_parent() noexcept {
    beside_parent_ = true;
    offers_ = 1;
  }
  bool runs_beside_parent() const noexcept { return beside_parent_; }
  void initialise(detail::child_record& child) noexcept;
  /// Keeps the group open until `let_go`, as an offer does.
  void hold() noexcept;
  void let_go() noexcept;
  /// Cancels the children, and makes `error` the group's unless it has one. `task` is named in the log, or is null.
  void fail(std::exception_ptr error, detail::task_record* task) noexcept;
  void child_ended(detail::child_record& child) noexcept;
  /// Of the join, for a running child; `time_point::max()` if it has none.
  steady_clock::time_point deadline() const noexcept;
  detail::task_record& parent() const noexcept { return parent_; }
  detail::name_shortcut& name_shortcut() const noexcept { return name_shortcut_; }

 private:
  friend detail::group_inspector;

  void adopt(detail::child_record& child) noexcept;
  detail::child_record& adopt_retained(detail::child_record& child) noexcept;
  void admit(detail::child_record& child) noexcept;
  void link(detail::child_record& child) noexcept;
  bool needs_shard() const noexcept;
  void form_shard() noexcept;
  std::size_t retain_uncancelled(std::span<detail::child_record*> batch) noexcept;
  detail::child_record* unlink(detail::child_record& child, wake_list& wakes) noexcept;
  bool all_ended() const noexcept { return body_ == nullptr && active_ == 0 && offers_ == 0 && shards_.empty(); }
  std::exception_ptr interruption() const;
  void note_failure(detail::child_record& child) noexcept;

  detail::task_record& parent_;
  const detail::binding* binding_ = binding_of(parent_);
  detail::child_record* body_ = nullptr;
  // In these two lists, the elements without `cancel_sent` come first.
  intrusive_list<detail::child_record> running_;
  intrusive_list<detail::child_shard> shards_;
  intrusive_list<detail::child_record> held_;  // not yet queued, because of the limit
  wait_list<> joiner_;
  wait_list<> vacancies_;
  std::exception_ptr error_;
  join_deadline deadline_;
  std::size_t active_ = 0;  // in `running_`
  // Keeps the group open while an offer is queued. A child that ends with `offering` set adds one, and `link_offer`
  // takes one away, in either order. `cancel` adds one while it is between two batches.
  std::ptrdiff_t offers_ = 0;
  std::size_t limit_ = SIZE_MAX;
  mutable detail::name_shortcut name_shortcut_;
  spin_lock lock_;
  bool beside_parent_ = false;
  cancel_cause cause_ = cancel_cause::none;  // of the first `cancel`
  bool stopping_ = false;                    // the parent has passed on its cancellation or deadline
  bool timed_out_ = false;
  bool interrupted_ = false;
  bool body_interrupted_ = false;
};

}  // namespace lowlevel

namespace detail {
/// Null for a root task.
inline const lowlevel::children* group_of(const task_record& task) noexcept {
  // Atomic, because a parent may be running a branch of its own: see set_unwinding().
  const auto bits = std::atomic_ref(const_cast<std::uint8_t&>(task.traits));  // NOLINT(*-const-cast)
  const bool is_child = (bits.load(std::memory_order_relaxed) & traits::child) != 0;
  return is_child ? static_cast<const lowlevel::children*>(task.link) : nullptr;
}
}  // namespace detail

inline const detail::binding* detail::binding_of(const task_record& task) noexcept {
  const lowlevel::children* group = group_of(task);
  return group != nullptr ? group->bound() : nullptr;
}

}  // namespace plait
