// The tasks of a race are its children. Its single operations all go into one more child, as a select, so at most one
// of them happens. If that one consumed something, it wins, and what it took is never dropped. If it consumed nothing,
// as a timer does, it loses to any task that finishes.
#pragma once

#include <plait/runtime/log.hpp>
#include <plait/runtime/lowlevel/children.hpp>
#include <plait/runtime/select.hpp>

#include <span>

// After the other includes, which would remove its macros.
#include <plait/runtime/detail/overloads_begin.hpp>

namespace plait {
namespace detail {

/// Each entrant is one coroutine, which is the whole of a child. None throws: every race has losers, and each frame
/// that an exception leaves costs a microsecond.
template <class Result>
class race_state : lowlevel::children {
 public:
  /// Runs each valid one of `entrants`, and `operations` unless that is `nullptr`.
  template <class Select, class Entrants>
  static task<Result> run(Select operations, Entrants entrants, spawn_site site) {
    race_state race(entrants, site);
    slot<void> nothing;
    if constexpr (std::is_null_pointer_v<Select>) {
      race.start_body(std::move(entrants.front()), nothing, site);
    } else {
      race.start_body(run_operations(*operations), nothing, site);
    }
    co_await race.settle();
    if (race.has_error()) co_await fail_with(race.take_failure());
    if constexpr (!std::is_null_pointer_v<Select>) {
      // Only now, since `take` may change the source of a case that had consumed nothing: it uses up a tick.
      if (!race.consumed_ && race.operations_first_ && !race.from_task_) co_return operations->take();
    }
    const bool operation_won = race.consumed_ && (race.from_operations_ || race.operations_first_);
    log_loser(operation_won ? race.task_error_ : race.operations_error_);
    std::exception_ptr& error = operation_won ? race.operations_error_ : race.task_error_;
    std::optional<Result>& value = operation_won ? race.from_operations_ : race.from_task_;
    if (!error && !value) error = race.take_failure();
    if (error) co_await fail_with(std::move(error));
    co_return std::move(*value);
  }

  /// The entrant whose result is `Result{label, value}`, for the value of `body`.
  template <class Label, class T>
  static task<> entrant(Label label, task<T> body) {
    race_state& race = enter();
    slot<T> value;
    std::exception_ptr error = co_await lowlevel::settle(std::move(body), value);
    if (is_cancellation(error)) co_return;
    // Relaxed, as in finish().
    const bool first_result = !error && !race.task_finished_.exchange(true, std::memory_order_relaxed);
    const bool first = race.finish();
    try {
      if (first_result) race.from_task_.emplace(Result{label, take_value(value)});
    } catch (...) {
      error = std::current_exception();
    }
    if (first) std::swap(error, race.task_error_);
    log_loser(error);
  }

 private:
  race_state(std::span<task<>> entrants, spawn_site site) noexcept : entrants_(entrants), site_(site) {}

  /// Returns the race that the running task is an entrant of. The first to run starts the others.
  static race_state& enter() {
    const task_record& self = *this_thread().task;
    auto& race = static_cast<race_state&>(*static_cast<children*>(self.link));
    if ((self.traits & traits::body) == 0) return race;
    for (task<>& other : race.entrants_) {
      if (other.valid()) race.spawn(race.site_, std::move(other));
    }
    return race;
  }

  template <class Select>
  static task<> run_operations(Select& cases) {
    race_state& race = enter();
    try {
      if (!co_await lowlevel::happening(cases)) co_return cases.forfeit();
      race.consumed_ = cases.consumed();
      race.operations_first_ = race.finish();
      if (race.consumed_) race.from_operations_.emplace(cases.take());
    } catch (...) {
      race.operations_first_ = race.operations_first_ || race.finish();
      race.operations_error_ = std::current_exception();
    }
  }

  /// Cancels every entrant. True for the first to call it.
  bool finish() noexcept {
    // Relaxed: the outcome is read only after the join.
    if (decided_.exchange(true, std::memory_order_relaxed)) return false;
    cancel();
    return true;
  }

  static void log_loser(const std::exception_ptr& error) noexcept try {
    if (error) std::rethrow_exception(error);
  } catch (...) {
    lowlevel::log_current_exception("a loser of a race failed");
  }

  std::span<task<>> entrants_;
  spawn_site site_;
  std::optional<Result> from_operations_;
  std::optional<Result> from_task_;  // of the first task to return, even if that was after its cancellation
  std::exception_ptr task_error_;    // of a task that ended before every other entrant
  std::exception_ptr operations_error_;
  std::atomic<bool> decided_{false};
  std::atomic<bool> task_finished_{false};
  bool operations_first_ = false;
  bool consumed_ = true;  // false if the operation that happened took nothing
};

/// A race with single operations in it. It is no task until it has to be one, so that a send which loses can leave its
/// value with the caller.
template <class Select, std::size_t Count>
class [[nodiscard]] mixed_race : public lowlevel::single_use {
  using result = typename Select::value_type;

 public:
  mixed_race(Select&& operations, std::array<task<>, Count> tasks, spawn_site site)
      : operations_(std::move(operations)), tasks_(std::move(tasks)), site_(site) {}

  bool await_ready() const noexcept { return false; }
  bool await_suspend(lowlevel::task_coroutine from) {
    return running_.emplace(race_state<result>::run(&operations_, std::move(tasks_), site_)).await_suspend(from);
  }
  result await_resume() { return running_->await_resume(); }  // NOLINT(bugprone-unchecked-optional-access)

  auto own() { return operations_.own(); }

 private:
  Select operations_;
  std::array<task<>, Count> tasks_;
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
task<> race_task([[maybe_unused]] std::remove_reference_t<W>& what) {
  if constexpr (lowlevel::operation_like<W>) {
    return {};
  } else {
    return race_state<Result>::entrant(std::in_place_index<Index>, as_task(std::forward<W>(what)));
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
    return race_state<result>::run(nullptr, std::move(tasks), site);
  }
}

template <lowlevel::work... Work>
auto race_from([[maybe_unused]] spawn_site site, Work&&... work) {
  if constexpr ((lowlevel::operation_like<Work> && ...)) {
    return select(std::forward<Work>(work)...);
  } else {
    return race_tasks<Work...>(site, std::index_sequence_for<Work...>(), work...);
  }
}

template <class Range>
using first_of = selected<work_result<element_of<Range>>>;

/// Uses up the elements of `range`. There may be none.
template <class Range>
std::vector<task<>> entrants_of(Range& range) {
  using element = element_of<Range>;
  std::vector<task<>> tasks;
  if constexpr (requires { std::size(range); }) tasks.reserve(std::size(range));
  for (auto&& each : range)
    tasks.push_back(race_state<first_of<Range>>::entrant(tasks.size(), as_task(static_cast<element&&>(each))));
  return tasks;
}

template <class Result>
task<Result> race_entrants(std::vector<task<>> tasks, spawn_site site) {
  if (tasks.empty()) return idle_case<Result>();
  return race_state<Result>::run(nullptr, std::move(tasks), site);
}

}  // namespace detail

/// Runs tasks, callables and operations together, and returns the result of the first to end, in a `std::variant` whose
/// index is its position, or throws its exception. The losers are cancelled and waited for, and so is the task of a
/// join handle that is an rvalue. A losing task that finishes all the same has its result destroyed, or its exception
/// logged. The single operations act as a `select`. One that has taken something always wins, and one that takes
/// nothing, such as a sleep, loses to a task that returns a result even after its cancellation. Cancelled: all of them
/// are, and it still waits for them.
template <lowlevel::work Work>
auto race(Work&& work, spawn_site site = PLAIT_HERE) {
  return detail::race_from(site, std::forward<Work>(work));
}
PLAIT_WITH_MORE_ARGUMENTS(race, detail::race_from, lowlevel::work auto&&)

// With more than 9 arguments, the spawn site is not known.
template <lowlevel::work... Work>
  requires(sizeof...(Work) > 9)
auto race(Work&&... work) {
  return detail::race_from(detail::unknown_site, std::forward<Work>(work)...);
}

/// The same for a range, whose elements it uses up, except that it borrows the join handles of a named range or a view.
/// Returns a `selected`. Throws `std::system_error(invalid_argument)` if the range is empty.
template <detail::range Range>
auto race(Range&& range, spawn_site site = PLAIT_HERE) {  // NOLINT(*-missing-std-forward)
  const auto require = [](bool entrants) {
    if (!entrants) lowlevel::throw_error(std::make_error_code(std::errc::invalid_argument), "a race needs an entrant");
  };
  if constexpr (lowlevel::operation_like<detail::element_of<Range>&> && !detail::owned_handles<Range>) {
    auto cases = select(range);
    require(!cases.empty());
    return cases;
  } else {
    auto tasks = detail::entrants_of(range);
    require(!tasks.empty());
    return detail::race_entrants<detail::first_of<std::remove_reference_t<Range>>>(std::move(tasks), site);
  }
}

/// A `select` over join handles that are given away is a `race`, and so a task: the losers are cancelled and joined.
template <detail::owned_handles Range>
auto select(Range&& range, spawn_site site = PLAIT_HERE) {  // NOLINT(*-missing-std-forward)
  return detail::race_entrants<detail::first_of<std::remove_reference_t<Range>>>(detail::entrants_of(range), site);
}

}  // namespace plait

#include <plait/runtime/detail/overloads_end.hpp>
