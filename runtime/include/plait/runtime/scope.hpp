#pragma once

#include <plait/runtime/log.hpp>
#include <plait/runtime/lowlevel/children.hpp>
#include <plait/runtime/options.hpp>
#include <plait/runtime/shield.hpp>
#include <plait/runtime/spawn.hpp>

// After the other includes, which would remove its macros.
#include <plait/runtime/detail/overloads_begin.hpp>

namespace plait {

/// The means to cancel one child of a `task_group`. Dropping it does nothing to the child, and it may outlive the
/// scope.
class [[nodiscard]] child_handle {
 public:
  child_handle() noexcept = default;
  child_handle(child_handle&& other) noexcept : child_(std::exchange(other.child_, nullptr)) {}
  child_handle& operator=(child_handle other) noexcept {
    std::swap(child_, other.child_);
    return *this;
  }
  ~child_handle() {
    if (child_ != nullptr) detail::release(*child_);
  }

  /// Cancels the child, and does not wait for it. That is no error, and spares its siblings. It does nothing if the
  /// child has ended, or the handle is empty. Threads: any.
  void cancel() const noexcept {
    if (child_ != nullptr) detail::cancel_child(*child_, cancel_cause::request);
  }

 private:
  friend class task_group;
  explicit child_handle(detail::child_record& retained) noexcept : child_(&retained) {}

  detail::child_record* child_ = nullptr;
};

/// The children of a `scope`. Its body, its children and any thread may use it until the scope ends.
class task_group {
  template <class... Parts>
  void start(spawn_site site, Parts&&... parts) {
    children_.spawn(site, std::forward<Parts>(parts)...);
  }
  template <class... Parts>
  child_handle start_cancellable(spawn_site site, Parts&&... parts) {
    return child_handle(children_.spawn_retained(site, std::forward<Parts>(parts)...));
  }

 public:
  explicit task_group(lowlevel::children& children) noexcept : children_(children) {}
  task_group(const task_group&) = delete;
  task_group& operator=(const task_group&) = delete;
  ~task_group() = default;

  /// Starts a child, from what `plait::spawn` takes, and drops its result. Past the scope's limit it waits its turn.
  PLAIT_WITH_ARGUMENTS(spawn, start)
  /// The same, and returns a `child_handle`.
  PLAIT_WITH_ARGUMENTS(spawn_cancellable, start_cancellable)

  /// Waits until the scope is below its limit, so that a producer need not run ahead. Cancelled: ends at once.
  auto vacancy() noexcept { return lowlevel::children::vacancy_operation(children_); }

  /// Cancels the children, those to come included. It spares the body, and is no error.
  void cancel() noexcept { children_.cancel(false); }

 private:
  lowlevel::children& children_;
};

namespace detail {

template <class T, class Body>
task<T> run_scope(std::size_t limit, Body body, spawn_site site) {
  lowlevel::children children;
  task_group group(children);
  slot<T> result;
  children.limit(limit);
  // The call itself may spawn and then throw, so it too belongs in the child.
  children.start_body(call_in_task<Body&, task_group&>(body, group), result, site);
  co_await children.settle();
  if (children.has_error() || children.body_interrupted() ||
      (children.interrupted() && children.parent().is_cancelled()))
    co_await fail_with(children.take_failure());
  co_return result.take();
}

}  // namespace detail

/// Runs `body(group)`, and ends once it and all the children have ended, on every path. The first exception cancels the
/// rest and is rethrown; later ones are logged. Children may borrow only what is declared outside the body.
/// Cancelled: the body and the children are, and it still waits for them.
template <std::invocable<task_group&> Body>
auto scope(Body body, spawn_site site = PLAIT_HERE) {
  return detail::run_scope<detail::call_result<Body&, task_group&>>(SIZE_MAX, std::move(body), site);
}

/// A scope in which at most `limit` children run at once; the others start in the order of their spawning. Throws
/// `std::system_error(invalid_argument)` unless `limit` is positive.
template <std::invocable<task_group&> Body>
auto scope(quantity limit, Body body, spawn_site site = PLAIT_HERE) {
  if (limit < 1)
    lowlevel::throw_error(std::make_error_code(std::errc::invalid_argument), "a scope's limit must be positive");
  return detail::run_scope<detail::call_result<Body&, task_group&>>(static_cast<std::size_t>(limit), std::move(body),
                                                                    site);
}

}  // namespace plait

#include <plait/runtime/detail/overloads_end.hpp>
