// The tasks of a race are its children. Its single operations all go into one more child, as a select, whose result
// outranks any task's: so at most one of them happens, and what it took is never dropped.
#pragma once

#include <plait/runtime/log.hpp>
#include <plait/runtime/lowlevel/children.hpp>
#include <plait/runtime/select.hpp>

#include <span>

namespace plait {
namespace detail {

/// Gives nothing if it was cancelled: every race has losers, and each frame that an exception leaves costs a
/// microsecond.
template <class Result>
using entrant = task<std::optional<Result>>;

template <class Result>
class race_state {
 public:
  /// Runs `operations`, if it is valid, and each valid one of `tasks`.
  template <class Tasks>
  static task<Result> run(entrant<Result> operations, Tasks tasks, spawn_site site) {
    race_state race;
    slot<void> nothing;
    race.children_.lead(race.start(std::move(operations), tasks, site), nothing, site);
    co_await race.children_.join();
    co_return race.outcome();
  }

 private:
  task<> start(entrant<Result> operations, std::span<entrant<Result>> tasks, spawn_site site) {
    const bool outranks = operations.valid();
    entrant<Result> own = std::move(outranks ? operations : tasks.front());
    for (entrant<Result>& other : tasks) {
      if (other.valid()) children_.spawn(site, contend(std::move(other), false));
    }
    co_await contend(std::move(own), outranks);
  }

  task<> contend(entrant<Result> runner, bool outranks) {
    bool first = false;
    try {
      std::optional<Result> result = co_await runner;
      if (!result) co_return;
      first = finish();
      if (outranks || first) (outranks ? from_operations_ : from_task_).put(std::move(*result));
    } catch (...) {
      if (first || finish()) {
        error_ = std::current_exception();
      } else {
        log_loser();
      }
    }
  }

  /// True for the first to call it.
  bool finish() noexcept {
    // Relaxed: the outcome is read only after the join.
    if (decided_.exchange(true, std::memory_order_relaxed)) return false;
    children_.cancel();
    return true;
  }

  Result outcome() {
    if (from_task_.filled() && !from_operations_.filled()) return from_task_.take();
    try {
      if (error_) std::rethrow_exception(error_);
    } catch (...) {
      if (!from_operations_.filled()) throw;
      log_loser();
    }
    if (!from_operations_.filled()) children_.throw_interrupted();
    return from_operations_.take();
  }

  static void log_loser() noexcept { lowlevel::log_current_exception("a loser of a race failed"); }

  lowlevel::children children_;
  slot<Result> from_operations_;
  slot<Result> from_task_;
  std::exception_ptr error_;
  std::atomic<bool> decided_{false};
};

/// Gives `Result{label, value}` for the value of `body`.
template <class Result, class Label, class T>
entrant<Result> labelled(Label label, task<T> body) {
  slot<T> result;
  std::exception_ptr error = co_await settle(std::move(body), result);
  if (is_cancellation(error)) co_return std::nullopt;
  if (error) co_await fail_with(std::move(error));
  co_return Result{label, take_value(result)};
}

template <class Select>
struct unless_cancelled : Select {
  explicit unless_cancelled(Select&& cases) : Select(std::move(cases)) {}

  std::optional<typename Select::value_type> await_resume() {
    if (!this->end_wait()) return std::nullopt;
    return this->take();
  }
};

/// A race with single operations in it. It is no task until it has to be one, so that a send which loses can leave its
/// value with the caller.
template <class Select, std::size_t Count>
class [[nodiscard]] mixed_race : public lowlevel::single_use {
  using result = typename Select::value_type;

 public:
  mixed_race(Select&& operations, std::array<entrant<result>, Count> tasks, spawn_site site)
      : operations_(std::move(operations)), tasks_(std::move(tasks)), site_(site) {}

  bool await_ready() const noexcept { return false; }
  void await_suspend(lowlevel::task_coroutine from) {
    auto operations = await_in_task<std::optional<result>>(unless_cancelled(std::move(operations_)));
    running_.emplace(race_state<result>::run(std::move(operations), std::move(tasks_), site_)).await_suspend(from);
  }
  result await_resume() { return running_->await_resume(); }  // NOLINT(bugprone-unchecked-optional-access)

  auto own() { return operations_.own(); }

 private:
  Select operations_;
  std::array<entrant<result>, Count> tasks_;
  spawn_site site_;
  std::optional<typename task<result>::awaiter> running_;
};

/// Each entrant is used up by one of these two, and holds an empty place in the other.
template <class W>
auto race_case([[maybe_unused]] std::remove_reference_t<W>& what) {
  if constexpr (lowlevel::operation_like<W>) {
    return lowlevel::as_operation(std::forward<W>(what));
  } else {
    return idle_case<value_of<work_result<W>>>();
  }
}

template <class Result, std::size_t Index, class W>
entrant<Result> race_task([[maybe_unused]] std::remove_reference_t<W>& what) {
  if constexpr (lowlevel::operation_like<W>) {
    return {};
  } else {
    return labelled<Result>(std::in_place_index<Index>, as_task(std::forward<W>(what)));
  }
}

template <class... Work, std::size_t... Index>
auto race_tasks(spawn_site site, std::index_sequence<Index...> /*all*/, std::remove_reference_t<Work>&... work) {
  using result = std::variant<value_of<work_result<Work>>...>;
  std::array tasks{race_task<result, Index, Work>(work)...};
  if constexpr ((lowlevel::operation_like<Work> || ...)) {
    auto operations = select(race_case<Work>(work)...);
    return mixed_race<decltype(operations), sizeof...(Work)>(std::move(operations), std::move(tasks), site);
  } else {
    return race_state<result>::run({}, std::move(tasks), site);
  }
}

}  // namespace detail

/// Runs tasks, callables and operations together, and gives the result of the first to end, in a `std::variant` whose
/// index is its position, or throws its exception. The losers are cancelled and waited for. A task that finishes all
/// the same has its result destroyed, or its exception logged. The single operations act as a `select`, and one that
/// has happened always wins. Cancelled: all of them are, and it still waits for them.
template <lowlevel::work... Work>
  requires(sizeof...(Work) > 0)
auto race(Work&&... work) {
  if constexpr ((lowlevel::operation_like<Work> && ...)) {
    return select(std::forward<Work>(work)...);
  } else {
    return detail::race_tasks<Work...>(PLAIT_HERE, std::index_sequence_for<Work...>(), work...);
  }
}

/// The same for a range, whose elements it uses up, except that it borrows join handles. Gives a `selected`. Throws
/// `std::system_error(invalid_argument)` if the range is empty.
template <detail::range Range>
auto race(Range&& range, spawn_site site = PLAIT_HERE) {
  using element = detail::element_of<Range>;
  const auto require = [](bool entrants) {
    if (!entrants) lowlevel::throw_error(std::make_error_code(std::errc::invalid_argument), "a race needs an entrant");
  };
  if constexpr (lowlevel::operation_like<element&>) {
    auto cases = select(std::forward<Range>(range));
    require(!cases.empty());
    return cases;
  } else {
    using result = selected<lowlevel::work_result<element>>;
    std::vector<detail::entrant<result>> tasks;
    if constexpr (requires { std::size(range); }) tasks.reserve(std::size(range));
    for (auto&& each : range)
      tasks.push_back(detail::labelled<result>(tasks.size(), lowlevel::as_task(static_cast<element&&>(each))));
    require(!tasks.empty());
    return detail::race_state<result>::run({}, std::move(tasks), site);
  }
}

}  // namespace plait
