// Where and when work runs: on a strand, on one thread, or in the background. Each holds for the work's structured
// children too (those of `scope`, `timeout`, `when_all` and the like), and not for tasks that it starts with `spawn`.
#pragma once

#include <plait/runtime/lowlevel/children.hpp>
#include <plait/runtime/spawn.hpp>

// After the other includes, which would remove its macros.
#include <plait/runtime/detail/overloads_begin.hpp>

namespace plait {
namespace detail {

class worker_threads;

/// What to add to the present binding.
struct placement {
  std::shared_ptr<binding_queue> strand = nullptr;
  bool pinned = false;
  bool background = false;
};

/// Counts a pinned thread while it lives. Pinned threads wait for other workers to pass them their tasks, so it throws
/// rather than leave none.
class pin_permit {
 public:
  pin_permit();
  pin_permit(const pin_permit&) = delete;
  pin_permit& operator=(const pin_permit&) = delete;
  ~pin_permit();

 private:
  worker_threads& threads_;
};

template <class T>
task<T> run_placed(placement where, task<T> body, spawn_site site) {
  lowlevel::children children;
  binding_queue pin;
  std::optional<pin_permit> permit;
  binding rules = children.bound() != nullptr ? *children.bound() : binding{};
  if (where.strand) rules.strand = where.strand.get();
  if (where.pinned && rules.pin == nullptr) {
    permit.emplace();
    rules.pin = &pin;
  }
  rules.background = rules.background || where.background;
  children.bind(rules);

  slot<T> result;
  children.start_body(std::move(body), result, site);
  co_await children.join();
  if (children.interrupted()) children.throw_interrupted();
  co_return result.take();
}

}  // namespace detail

/// Work on one strand never overlaps between awaits, even when it blocks or is preempted, so it can share data without
/// a lock. A strand is a copyable handle, and any number of runtimes may use it.
class strand {
  template <class W, class... Args>
  auto start(spawn_site site, W&& what, Args&&... args) const {
    if constexpr (sizeof...(Args) == 0) {
      return detail::spawn_here(site, run(std::forward<W>(what), site));
    } else {
      auto call = [f = std::forward<W>(what), ... copies = std::forward<Args>(args)]() mutable {
        if constexpr (detail::awaitable<std::invoke_result_t<std::decay_t<W>, std::decay_t<Args>...>>) {
          return detail::invoke_as_task(f, copies...);
        } else {
          return std::invoke(std::move(f), std::move(copies)...);
        }
      };
      return start(site, std::move(call));
    }
  }

 public:
  strand() = default;
  // It has no empty state, so moving copies.
  strand(const strand&) = default;
  strand& operator=(const strand&) = default;
  ~strand() = default;

  /// Runs `what` on the strand, in place of any strand that the caller is on. From a thread: `rt.spawn(s.run(what))`.
  /// Do not call `get()` there for work on the same strand, which could never start.
  template <detail::work W>
  task<detail::work_result<W>> run(W&& what, spawn_site site = PLAIT_HERE) const {
    return detail::run_placed({.strand = queue_}, detail::as_task(std::forward<W>(what)), site);
  }

  /// As `plait::spawn`, on the strand.
  PLAIT_WITH_ARGUMENTS(spawn, start)

 private:
  std::shared_ptr<detail::binding_queue> queue_ = std::make_shared<detail::binding_queue>();
};

/// Runs `what` on one thread from start to end, for libraries that keep state in the thread. The thread runs nothing
/// else meanwhile and counts towards `max_threads`, and each wait costs two switches of thread. Throws
/// `std::system_error(resource_unavailable_try_again)` if `max_threads` or the system would leave no thread for other
/// tasks.
template <detail::work W>
auto pinned(W&& what, spawn_site site = PLAIT_HERE) {
  return detail::run_placed({.pinned = true}, detail::as_task(std::forward<W>(what)), site);
}

/// Runs `what` only while no ordinary task wants its processor. It does not starve: when they never let up,
/// background tasks still share up to a tenth of the time.
template <detail::work W>
auto in_background(W&& what, spawn_site site = PLAIT_HERE) {
  return detail::run_placed({.background = true}, detail::as_task(std::forward<W>(what)), site);
}

}  // namespace plait

#include <plait/runtime/detail/overloads_end.hpp>
