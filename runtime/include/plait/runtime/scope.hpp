#pragma once

#include <plait/runtime/log.hpp>
#include <plait/runtime/lowlevel/children.hpp>
#include <plait/runtime/options.hpp>

namespace plait {

/// The children of a `scope`. Its body, its children and any thread may use it until the scope ends.
class task_group {
  template <class... Parts>
  void start(spawn_site site, Parts&&... parts) {
    children_.spawn(site, std::forward<Parts>(parts)...);
  }

 public:
  explicit task_group(lowlevel::children& children) noexcept : children_(children) {}
  task_group(const task_group&) = delete;
  task_group& operator=(const task_group&) = delete;
  ~task_group() = default;

  /// Starts a child, from what `plait::spawn` takes, and drops its result. Past the scope's limit it waits its turn.
  PLAIT_WITH_ARGUMENTS(spawn, start)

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
  children.lead(call_in_task<Body&, task_group&>(body, group), result, site);
  co_await children.join();
  if (children.lead_interrupted() || (children.interrupted() && children.parent().is_cancelled()))
    children.throw_interrupted();
  co_return result.take();
}

template <class T>
task<T> run_shielded(task<T> body, spawn_site site) {
  lowlevel::children children(true);
  slot<T> result;
  children.lead(std::move(body), result, site);
  co_await children.join();
  if (children.interrupted()) children.throw_interrupted();
  co_return result.take();
}

template <class T, class Cleanup>
task<T> run_finally(task<T> body, task<Cleanup> cleanup, spawn_site site) {
  slot<T> result;
  std::exception_ptr error;
  bool failed = false;
  // Made first, so that the clean-up still runs once memory has run out.
  child_record& cleaner = create_record<result_record<child_record, void>>(site, traits::lead);
  try {
    if constexpr (std::is_void_v<T>) {
      co_await body;
    } else {
      result.put(co_await body);
    }
  } catch (const cancelled&) {
    error = std::current_exception();
  } catch (...) {
    error = std::current_exception();
    failed = true;
  }
  try {
    lowlevel::children shielded(true);
    slot<Cleanup> unused;
    cleaner.resume = cleanup.release(unused);
    shielded.lead(cleaner);
    co_await shielded.join();
    if (shielded.interrupted()) shielded.throw_interrupted();
  } catch (...) {
    if (!failed) throw;
    lowlevel::log_current_exception("the clean-up of finally failed too");
  }
  if (error) std::rethrow_exception(error);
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
    detail::throw_error(std::make_error_code(std::errc::invalid_argument), "a scope's limit must be positive");
  return detail::run_scope<detail::call_result<Body&, task_group&>>(static_cast<std::size_t>(limit), std::move(body),
                                                                    site);
}

/// Runs `what` out of the reach of this task's cancellation, and of shutdown's. A `timeout` inside it still works.
template <detail::work W>
auto shield(W&& what, spawn_site site = PLAIT_HERE) {
  return detail::run_shielded(detail::as_task(std::forward<W>(what)), site);
}

/// Runs `what`, and then `cleanup`, shielded, however `what` ended. If both fail, the first error is thrown and the
/// second logged.
template <detail::work W, detail::work Cleanup>
auto finally(W&& what, Cleanup&& cleanup, spawn_site site = PLAIT_HERE) {
  return detail::run_finally(detail::as_task(std::forward<W>(what)), detail::as_task(std::forward<Cleanup>(cleanup)),
                             site);
}

}  // namespace plait
