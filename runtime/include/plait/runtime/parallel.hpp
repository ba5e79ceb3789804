#pragma once

#include <plait/runtime/detail/fork.hpp>
#include <plait/runtime/detail/reduction.hpp>

#include <iterator>

namespace plait {
namespace detail {

/// The integers from `first` up to `last`, which may differ in type and sign.
template <std::integral First, std::integral Last>
struct index_range {
  /// That of `last`, as in `parallel_for(0, v.size(), ...)`, unless it is the narrower.
  using index = std::conditional_t<(sizeof(Last) < sizeof(First)), First, Last>;

  index_range(First from, Last to)
      : first(static_cast<std::size_t>(from)),
        count(std::cmp_less(from, to) ? static_cast<std::size_t>(to) - first : 0) {
    if (count != 0 && !(std::in_range<index>(from) && std::in_range<index>(to)))
      throw_error(std::make_error_code(std::errc::invalid_argument),
                  "a parallel loop's bounds differ in sign: give them one type");
  }
  index at(std::size_t offset) const noexcept { return static_cast<index>(first + offset); }

  std::size_t first;
  std::size_t count;
};

template <class Indices, class Body>
task<> run_for(Indices indices, Body body, spawn_site site) {
  if constexpr (awaitable<std::invoke_result_t<Body&, typename Indices::index>>) {
    static_assert(std::is_void_v<call_result<Body&, typename Indices::index>>, "use when_all to collect results");
    slot<void> nothing;
    auto start = [&](std::size_t offset, call& from) {
      // The body may take its index by reference, so that needs a frame to live in.
      return call_in_task<Body&>(body, indices.at(offset)).release(nothing, &from);
    };
    fork_group group = fork_branches(indices.count, start, site);
    co_await group.run();
    if (group.failed()) co_await group.failure();
  } else {
    auto run = [&body, indices](std::size_t first, std::size_t last) {
      for (auto i = indices.at(first), end = indices.at(last); i != end; ++i) body(decltype(i){i});
    };
    fork_group group = fork_chunks(indices.count, run, site);
    co_await group.run();
    if (group.failed()) co_await group.failure();
  }
}

template <class Indices, class T, class Map, class Combine>
task<T> run_reduce(Indices indices, T initial, Map map, Combine combine, spawn_site site) {
  static_assert(!awaitable<std::invoke_result_t<Map&, typename Indices::index>>,
                "parallel_reduce takes plain functions");
  auto fold = [&, indices](std::size_t first, std::size_t last) {
    T partial = map(indices.at(first));
    for (auto i = indices.at(first + 1), end = indices.at(last); i != end; ++i)
      partial = combine(std::move(partial), map(decltype(i){i}));
    return partial;
  };
  reduction<T, decltype(fold), Combine> tree(indices.count, fold, combine);
  fork_group group = fork_chunks(tree.blocks(), tree, site);
  co_await group.run();
  if (group.failed()) co_await group.failure();
  co_return tree.finish(std::move(initial));
}

/// The body takes its element, which may be a temporary, in the expression that awaits it.
template <class Body, class Iterator>
task<> await_element(Body& body, Iterator element) {
  static_assert(std::is_void_v<call_result<Body&, decltype(*element)>>, "use when_all to collect results");
  co_await detail::as_operand(body(*element));
}

template <class Range, class Body>
task<> run_for_each(Range& range, Body body, spawn_site site) {
  const auto begin = std::begin(range);
  auto each = [begin, body = std::move(body)](auto i) mutable {
    if constexpr (awaitable<std::invoke_result_t<Body&, decltype(*begin)>>) {
      return await_element(body, begin + i);
    } else {
      body(begin[i]);
    }
  };
  return run_for(index_range(0, std::end(range) - begin), std::move(each), site);
}

template <class Range, class Body>
task<> run_for_each_owned(Range range, Body body, spawn_site site) {
  co_await run_for_each(range, std::move(body), site);
}

}  // namespace detail

/// Calls `body(i)` for each `i` from `first` up to `last`, on as many processors as are free. It finds the grain by
/// itself. A body that returns a task is awaited, and while it waits further ones start. After the first exception,
/// which is rethrown, or cancellation, the remaining indices are skipped; but `~runtime` finishes a spawned loop of
/// plain calls.
template <std::integral First, std::integral Last, class Body>
task<> parallel_for(First first, Last last, Body body, spawn_site site = PLAIT_HERE) {
  return detail::run_for(detail::index_range(first, last), std::move(body), site);
}

/// The same for each element of a random-access range. It owns an rvalue, and borrows a named range.
template <class Range, class Body>
  requires std::random_access_iterator<decltype(std::begin(std::declval<Range&>()))>
task<> parallel_for(Range&& range, Body body, spawn_site site = PLAIT_HERE) {
  if constexpr (std::is_lvalue_reference_v<Range>) {
    return detail::run_for_each(range, std::move(body), site);
  } else if constexpr (std::is_move_constructible_v<Range>) {
    return detail::run_for_each_owned(std::forward<Range>(range), std::move(body), site);
  } else {
    static_assert(std::is_move_constructible_v<Range>, "parallel_for cannot keep this temporary range: give it a name");
    return {};
  }
}

/// Folds `initial, map(first), ..., map(last - 1)` with `combine`, in parallel. `combine` must be associative; the
/// order of its operands is kept. Their grouping depends on their count alone, so a floating-point sum is the same in
/// every run and on any number of processors. It ends as `parallel_for` does.
template <std::integral First, std::integral Last, class T, class Map, class Combine = std::plus<>>
task<T> parallel_reduce(First first, Last last, T initial, Map map, Combine combine = {},
                        spawn_site site = PLAIT_HERE) {
  return detail::run_reduce(detail::index_range(first, last), std::move(initial), std::move(map), std::move(combine),
                            site);
}

}  // namespace plait
