#pragma once

#include <plait/runtime/detail/fork.hpp>
#include <plait/runtime/detail/ranges.hpp>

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

template <class... T, std::size_t... Index>
task<std::tuple<value_of<T>...>> await_tuple(spawn_site site, std::index_sequence<Index...> /*indices*/,
                                             task<T>... tasks) {
  [[maybe_unused]] std::tuple<slot<T>...> results;
  auto start = [&]([[maybe_unused]] std::size_t index, [[maybe_unused]] call& from) {
    resumption branch;
    static_cast<void>(((index == Index && (branch = tasks.release(std::get<Index>(results), &from))) || ...));
    return branch;
  };
  fork_group group = fork_branches(sizeof...(T), start, true, site);
  co_await group.run();
  if (group.failed()) co_await group.failure();
  co_return std::tuple<value_of<T>...>(take_value(std::get<Index>(results))...);
}

template <class T, std::size_t N>
task<std::array<value_of<T>, N>> await_range(std::array<task<T>, N> tasks, spawn_site site) {
  std::array<slot<T>, N> results;
  auto start = [&](std::size_t index, call& from) { return tasks[index].release(results[index], &from); };
  fork_group group = fork_branches(N, start, true, site);
  co_await group.run();
  if (group.failed()) co_await group.failure();
  co_return std::apply([](auto&... each) { return std::array<value_of<T>, N>{take_value(each)...}; }, results);
}

template <class T>
task<std::vector<value_of<T>>> await_range(std::vector<task<T>> tasks, spawn_site site) {
  std::vector<slot<T>> results(tasks.size());
  auto start = [&](std::size_t index, call& from) { return tasks[index].release(results[index], &from); };
  fork_group group = fork_branches(tasks.size(), start, true, site);
  co_await group.run();
  if (group.failed()) co_await group.failure();
  std::vector<value_of<T>> values;
  values.reserve(results.size());
  for (slot<T>& each : results) values.push_back(take_value(each));
  co_return values;
}

template <class T>
inline constexpr bool is_array = false;
template <class T, std::size_t N>
inline constexpr bool is_array<std::array<T, N>> = true;

template <lowlevel::work... W>
auto when_all_from(spawn_site site, W&&... work) {
  return await_tuple(site, std::index_sequence_for<W...>(), as_task(std::forward<W>(work))...);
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
auto when_all(Range&& range, spawn_site site = PLAIT_HERE) {  // NOLINT(*-missing-std-forward)
  using container = std::remove_cvref_t<Range>;
  using one = decltype(detail::element_as_task<Range>(*std::begin(range)));
  if constexpr (std::same_as<container, std::vector<one>> ||
                (detail::is_array<container> && detail::is_task<std::remove_cvref_t<decltype(*std::begin(range))>>)) {
    for (const one& each : range) each.require_valid();
    return detail::await_range(std::move(range), site);  // NOLINT(bugprone-move-forwarding-reference)
  } else if constexpr (detail::is_array<container>) {
    constexpr std::size_t count = std::tuple_size_v<container>;
    const auto convert = [](auto&... each) { return std::array<one, count>{detail::element_as_task<Range>(each)...}; };
    return detail::await_range(std::apply(convert, range), site);
  } else {
    std::vector<one> tasks;
    if constexpr (requires { std::size(range); }) tasks.reserve(std::size(range));
    for (auto&& each : range) tasks.push_back(detail::element_as_task<Range>(std::forward<decltype(each)>(each)));
    return detail::await_range(std::move(tasks), site);
  }
}

}  // namespace plait

#include <plait/runtime/detail/overloads_end.hpp>
