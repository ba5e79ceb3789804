#pragma once

#include <plait/runtime/clock.hpp>
#include <plait/runtime/detail/record.hpp>
#include <plait/runtime/lowlevel/operation.hpp>
#include <plait/runtime/shield.hpp>

// After the other includes, which would remove its macros.
#include <plait/runtime/detail/overloads_begin.hpp>

namespace plait {
namespace detail {

class scheduler;

/// The runtime of the calling thread. Throws `std::logic_error` if it has none.
scheduler& this_scheduler();

/// Queues a new root task, with one reference for itself and one for its handle. If the runtime refuses it, that
/// ends the task and throws, so the handle must exist already.
void launch(scheduler& target, task_record& task);
void cancel(task_record& task) noexcept;
/// `cancel`, for the holder of a handle.
void cancel_on_request(task_record& task) noexcept;
void release(task_record& task) noexcept;

/// Runs a plain job that has not started, if the caller is a task of the same runtime.
void run_if_unstarted(task_record& job) noexcept;

/// Blocks until the task has ended, or for `duration`. True if it has ended.
bool wait_for_end(task_record& task, steady_clock::duration duration);

/// For a task that has ended: whether it is a job that its pool never started.
inline bool was_dropped(const task_record& task) noexcept {
  return task.kind->pool != nullptr && (task.traits & traits::started) == 0;
}

/// The part of a join that does not depend on the result's type.
class join_waiter : public lowlevel::waiter {
 public:
  bool attempt() const noexcept {
    return has_other_joiner_ || (task_->status().load(std::memory_order_acquire) & status::done) != 0;
  }
  bool enlist() noexcept;
  void delist() noexcept;
  std::error_code error() const noexcept;

 protected:
  /// Says which task to wait for. If that is an unstarted job of the caller's own pool, it starts now.
  void begin_join(task_record& task) {
    task_ = &task;
    if (task.kind->pool != nullptr) [[unlikely]]
      task.kind->pool->await(task);
  }

  void refuse_second_joiner() const;

  /// Parks the running task, and has the joined one follow it here, if that has not started. False if it has not
  /// parked.
  bool start_in_place(std::coroutine_handle<> joiner) noexcept;

  /// Throws what the task ended by, if that was not a return.
  void check_outcome() const {
    if (has_other_joiner_ || (task_->traits & (traits::failed | traits::interrupted)) != 0) [[unlikely]]
      throw_outcome();
  }

  task_record* task_ = nullptr;

 private:
  [[noreturn]] void throw_outcome() const;

  bool has_other_joiner_ = false;  // somebody else is waiting on this handle
};

}  // namespace detail

/// The right to a spawned task's result. Dropping it detaches the task. It may outlive its runtime.
template <class T = void>
class join_handle {
  using record = detail::result_record<detail::task_record, T>;

 public:
  class [[nodiscard]] join_operation : public lowlevel::operation<join_operation, detail::join_waiter> {
   public:
    static constexpr wait_reason reason = wait_reason::join;
    explicit join_operation(join_handle& owner) : owner_(&owner) { this->begin_join(owner.require_result()); }

    bool await_suspend(lowlevel::task_coroutine joiner) {
      return this->start_in_place(joiner) || join_operation::operation::await_suspend(joiner);
    }

    static bool consumed() noexcept { return !std::is_void_v<T>; }
    T take() {
      if (&owner_->require_result() != this->task_)
        lowlevel::throw_misuse("this join_handle was assigned to while it was being waited for");
      this->check_outcome();
      owner_->taken_ = !std::is_void_v<T>;
      return (*owner_->task_->result).take();
    }

   private:
    join_handle* owner_;
  };

  join_handle() noexcept = default;
  explicit join_handle(record& launched) noexcept : task_(&launched) {}
  join_handle(join_handle&& other) noexcept : task_(std::exchange(other.task_, nullptr)), taken_(other.taken_) {}
  join_handle& operator=(join_handle other) noexcept {
    std::swap(task_, other.task_);
    std::swap(taken_, other.taken_);
    return *this;
  }
  ~join_handle() {
    if (task_ != nullptr) detail::release(*task_);
  }

  /// False if the handle was moved from, or never had a task.
  bool valid() const noexcept { return task_ != nullptr; }

  /// Whether the task has ended, and its frame and arguments are gone.
  bool done() const noexcept {
    return task_ != nullptr && (task_->status().load(std::memory_order_acquire) & detail::status::done) != 0;
  }

  /// Whether it is a job that its `thread_pool` dropped unstarted, because it was purged or cancelled.
  bool dropped() const noexcept { return done() && detail::was_dropped(*task_); }

  /// Cancels the task, and does not wait for it. A job that is still in the queue of a `thread_pool` is dropped.
  /// Threads: any, also while another joins.
  void cancel() const noexcept {
    if (task_ != nullptr) detail::cancel_on_request(*task_);
  }

  /// Waits for the task, and returns its result or throws its exception; `system_error(operation_canceled)` if it ended
  /// by cancellation. Cancelled: the task goes on and the handle stays valid. Threads: one joiner at a time.
  join_operation operator co_await() { return join_operation(*this); }

  /// The same for a thread, or for plain code in a task, which then runs an unstarted plain job itself and otherwise
  /// gives up its processor.
  T get() {
    detail::run_if_unstarted(require_result());
    return lowlevel::wait_blocking(join_operation(*this));
  }

  /// Blocks until the task has ended, or for `duration`, and returns `done()`. The result stays for `get`.
  /// Threads: as for `get`. A task awaits `timeout(duration, handle)` instead.
  template <class Rep, class Period>
  bool wait_for(std::chrono::duration<Rep, Period> duration) const {
    return detail::wait_for_end(require_task(), lowlevel::clamp_span(duration));
  }

  /// What a combinator does with a handle that it is given as an rvalue. The returned task awaits this one. Cancelled:
  /// it cancels this one too, and waits for it to end. If it is destroyed unstarted, it only cancels.
  task<T> into_task() && {
    require_result();
    return join_owned(cancelling_owner(std::move(*this)));
  }

 private:
  struct cancelling_owner {
    explicit cancelling_owner(join_handle&& given) noexcept : handle(std::move(given)) {}
    cancelling_owner(cancelling_owner&&) noexcept = default;
    cancelling_owner& operator=(cancelling_owner&&) = delete;
    ~cancelling_owner() { handle.cancel(); }
    join_handle handle;
  };

  static task<T> join_owned(cancelling_owner owner) {
    join_operation first(owner.handle);
    if (co_await lowlevel::happening(first)) co_return first.take();

    owner.handle.cancel();
    join_operation second(owner.handle);
    const bool raised = detail::raise_shield();
    const bool ended = co_await lowlevel::happening(second);  // false only if a deadlock is being broken
    if (raised) detail::lower_shield();
    if (!ended || second.error()) co_await lowlevel::fail_with(std::make_exception_ptr(cancelled{}));
    co_return second.take();
  }

  record& require_task() const {
    if (task_ == nullptr) lowlevel::throw_misuse("this join_handle is empty: it was moved from, or never had a task");
    return *task_;
  }

  record& require_result() const {
    record& task = require_task();
    if (taken_) lowlevel::throw_misuse("the result of this join_handle has already been taken");
    return task;
  }

  record* task_ = nullptr;
  bool taken_ = false;
};

namespace detail {

template <class... Parts>
auto spawn_on(scheduler& target, spawn_site site, Parts&&... parts) {
  auto& record = make_record<task_record>(site, std::forward<Parts>(parts)...);
  join_handle<typename std::remove_reference_t<decltype(record)>::value_type> handle(record);
  launch(target, record);
  return handle;
}

template <class... Parts>
auto spawn_here(spawn_site site, Parts&&... parts) {
  return spawn_on(this_scheduler(), site, std::forward<Parts>(parts)...);
}

}  // namespace detail

/// `spawn(task)`, or `spawn(callable, args...)` with up to 8 arguments: starts a task on the caller's runtime and
/// returns its `join_handle`. The callable and copies of the arguments live as long as the task. Cancelling the caller
/// does not cancel it. Throws `std::logic_error` outside a runtime, where `runtime::spawn` is the way.
PLAIT_WITH_ARGUMENTS(spawn, detail::spawn_here)

}  // namespace plait

#include <plait/runtime/detail/overloads_end.hpp>
