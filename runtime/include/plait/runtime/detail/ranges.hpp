// Whether a combinator owns a range that it is given, or borrows its elements.
#pragma once

#include <iterator>
#include <ranges>

namespace plait::detail {

template <class R>
concept range = requires(R& elements) { std::begin(elements) != std::end(elements); };

template <range R>
using reference_of = decltype(*std::begin(std::declval<R&>()));

template <range R>
using element_of = std::remove_reference_t<reference_of<R>>;

/// An argument of type `R&&` whose elements die with it: an rvalue, but no span or other view of the caller's elements.
template <class R>
concept owned_range =
    range<R> && !std::is_lvalue_reference_v<R> && !std::ranges::enable_borrowed_range<std::remove_cv_t<R>> &&
    !(std::ranges::enable_view<std::remove_cv_t<R>> && std::is_copy_constructible_v<R>);

/// Its elements stay with the caller.
template <class R>
concept lends_elements = range<R> && !owned_range<R> && std::is_lvalue_reference_v<reference_of<R>>;

}  // namespace plait::detail
