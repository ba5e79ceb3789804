#pragma once

#include <plait/runtime/detail/fork_join.hpp>
#include <plait/runtime/detail/ranges.hpp>
#include <plait/runtime/lowlevel/frame_allocator.hpp>

#include <array>
#include <iterator>
#include <vector>

// After the other includes, which would remove its macros.
#include <plait/runtime/detail/overloads_begin.hpp>

namespace plait {
namespace detail {

template <class R>
concept work_range = !work<R> && requires(R& range) {
  std::end(range);
  requires work<std::remove_cvref_t<decltype(*std::begin(range))>>;
};

/// An element of a range as a task. Join handles in a range that the caller keeps stay there.
template <class Range, class Element>
auto element_as_task(Element&& element) {
  using plain = std::remove_cvref_t<Element>;
  if constexpr (lends_elements<Range> && !is_task<plain> && !native<plain>) {
    return as_task(element);
  } else {
    return as_task(std::move(element));  // NOLINT(bugprone-move-forwarding-reference): tasks are used up
  }
}

/// `Branches` has the tasks and the room for their results.
template <class Branches>
class [[nodiscard]] all_awaiter : public lowlevel::single_use, fork_join {
 public:
  template <class... Tasks>
  explicit all_awaiter(spawn_site from, Tasks&&... tasks) : fork_join(from), work_(std::forward<Tasks>(tasks)...) {}

  bool await_ready() const noexcept { return false; }
  PLAIT_INLINE_SUSPEND bool await_suspend(lowlevel::task_coroutine from) {
    return start<&start_branch>(from, work_.size());
  }
  auto await_resume() {
    check();
    return work_.take();
  }

 private:
  static resumption start_branch(void* self, std::size_t index, detail::call& from) {
    return static_cast<all_awaiter*>(static_cast<fork_join*>(self))->work_.start(index, from);
  }

  Branches work_;
};

template <class T>
struct branch {
  branch(task<T>&& given) noexcept : body(std::move(given)) {}  // NOLINT(*-explicit-*)
  /// Only before it has a result.
  branch(branch&& other) noexcept : body(std::move(other.body)) {}
  branch& operator=(branch&&) = delete;
  ~branch() = default;

  resumption start(call& from) { return body.release(result, &from); }

  task<T> body;
  [[no_unique_address]] slot<T> result;
};

template <class... T>
struct tuple_branches {
  explicit tuple_branches(task<T>&&... tasks) noexcept : all(std::move(tasks)...) {}

  static constexpr std::size_t size() noexcept { return sizeof...(T); }
  resumption start([[maybe_unused]] std::size_t index, [[maybe_unused]] call& from) {
    resumption found;
    std::apply([&](auto&... each) { static_cast<void>(((index-- == 0 && (found = each.start(from), true)) || ...)); },
               all);
    return found;
  }
  std::tuple<value_of<T>...> take() {
    return std::apply([](auto&... each) { return std::tuple<value_of<T>...>(take_value(each.result)...); }, all);
  }

  std::tuple<branch<T>...> all;
};

template <class T, std::size_t N>
struct array_branches {
  template <work_range Range>
  explicit array_branches(Range&& range)  // NOLINT(*-missing-std-forward)
      : all(std::apply([](auto&... each) { return std::array<branch<T>, N>{element_as_task<Range>(each)...}; },
                       range)) {}

  static constexpr std::size_t size() noexcept { return N; }
  resumption start(std::size_t index, call& from) { return all[index].start(from); }
  std::array<value_of<T>, N> take() {
    return std::apply([](auto&... each) { return std::array<value_of<T>, N>{take_value(each.result)...}; }, all);
  }

  std::array<branch<T>, N> all;
};

template <class T>
struct vector_branches {
  template <work_range Range>
  explicit vector_branches(Range&& range) {  // NOLINT(*-missing-std-forward)
    if constexpr (requires { std::size(range); }) all.reserve(std::size(range));
    for (auto&& each : range) all.emplace_back(element_as_task<Range>(std::forward<decltype(each)>(each)));
    if constexpr (std::same_as<std::remove_reference_t<Range>, std::vector<task<T>>>) range.clear();
  }

  std::size_t size() const noexcept { return all.size(); }
  resumption start(std::size_t index, call& from) { return all[index].start(from); }
  std::vector<value_of<T>> take() {
    std::vector<value_of<T>> values;
    values.reserve(all.size());
    for (branch<T>& each : all) values.push_back(take_value(each.result));
    return values;
  }

  std::vector<branch<T>, lowlevel::frame_allocator<branch<T>>> all;
};

template <class T>
inline constexpr bool is_array = false;
template <class T, std::size_t N>
inline constexpr bool is_array<std::array<T, N>> = true;

template <lowlevel::work... W>
auto when_all_from(spawn_site site, W&&... work) {
  return all_awaiter<tuple_branches<work_result<W>...>>(site, as_task(std::forward<W>(work))...);
}

}  // namespace detail

/// Runs tasks, operations or callables concurrently, and returns a tuple of their results; `void` returns
/// `std::monostate`. They start in order, depth first, and idle processors take them. The first exception cancels the
/// others, and is rethrown once all have ended. Cancelled: they all are, and it still waits for them.
template <lowlevel::work W>
auto when_all(W&& work, spawn_site site = PLAIT_HERE) {
  return detail::when_all_from(site, std::forward<W>(work));
}
PLAIT_WITH_MORE_ARGUMENTS(when_all, detail::when_all_from, lowlevel::work auto&&)

// With more than 9 arguments, the spawn site is not known.
template <lowlevel::work... W>
  requires(sizeof...(W) == 0 || sizeof...(W) > 9)
auto when_all(W&&... work) {
  return detail::when_all_from(detail::unknown_site, std::forward<W>(work)...);
}

/// The same for a range, whose tasks are used up. A `std::array` returns an array, and any other range a vector.
template <detail::work_range Range>
auto when_all(Range&& range, spawn_site site = PLAIT_HERE) {
  using container = std::remove_cvref_t<Range>;
  using one = decltype(detail::element_as_task<Range>(*std::begin(range)));
  using value = typename one::value_type;
  // An empty task is refused before any is used up.
  if constexpr (std::same_as<container, std::vector<one>> ||
                (detail::is_array<container> && detail::is_task<std::remove_cvref_t<decltype(*std::begin(range))>>)) {
    for (const one& each : range) each.require_valid();
  }
  if constexpr (detail::is_array<container>) {
    using branches = detail::array_branches<value, std::tuple_size_v<container>>;
    return detail::all_awaiter<branches>(site, std::forward<Range>(range));
  } else {
    return detail::all_awaiter<detail::vector_branches<value>>(site, std::forward<Range>(range));
  }
}

}  // namespace plait

#include <plait/runtime/detail/overloads_end.hpp>
