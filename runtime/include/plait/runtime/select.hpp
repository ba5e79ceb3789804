#pragma once

#include <plait/runtime/detail/select_operation.hpp>

namespace plait {

/// The case of a `select` that is taken if no other is ready.
inline constexpr otherwise_t otherwise;

namespace detail {

template <class Op>
class [[nodiscard]] switched_operation : public lowlevel::driver<switched_operation<Op>, Op::retries> {
 public:
  static constexpr wait_reason reason = Op::reason;

  switched_operation(bool on, Op&& op) : op_(std::move(op)), on_(on) {}

  bool may_be_ready() const noexcept { return on_ && detail::may_be_ready(op_); }
  bool try_complete() { return on_ && op_.try_complete(); }
  bool begin_wait(lowlevel::ticket wait) { return !on_ || op_.begin_wait(wait); }
  bool end_wait() { return op_.end_wait(); }
  void forfeit() noexcept { lowlevel::forfeit(op_); }
  decltype(auto) take() { return op_.take(); }
  std::error_code error() const noexcept { return lowlevel::error_of(op_); }
  bool consumed() const noexcept { return lowlevel::consumed(op_); }
  auto own() { return lowlevel::own(op_); }

 private:
  Op op_;
  bool on_;
};

/// A range of join handles or futures that its caller gives away.
template <class R>
concept owned_handles =
    range<R> && !lends_elements<R> && indirectly_native<element_of<R>> && lowlevel::operation_like<element_of<R>&>;

/// Leaves ranges to the other overloads, and numbers to POSIX's `select` under `using namespace plait`.
template <class C>
concept may_be_case = !range<C> && !std::integral<std::remove_cvref_t<C>>;

}  // namespace detail

/// Waits until one of the operations can happen, and does that one alone. Returns a `std::variant` whose index is its
/// position, or throws its error. Each ready case has the same chance, and `otherwise` is taken only if at
/// one instant no case was ready. A select is itself a single operation.
/// Cancelled: no case took effect.
template <class... Cases>
  requires(sizeof...(Cases) > 0 && (detail::may_be_case<Cases> && ...))
[[gnu::always_inline]] inline auto select(Cases&&... cases) {
  return detail::select_operation<false, decltype(detail::as_case(std::declval<Cases>()))...>(
      detail::as_case(std::forward<Cases>(cases))...);
}

/// A `select` in which the first ready case wins, so one that is always ready starves those behind it. A case that
/// takes nothing, such as a sleep or `listener.closed()`, never wins over an earlier read whose bytes have arrived.
template <class... Cases>
  requires(sizeof...(Cases) > 0)
auto select_biased(Cases&&... cases) {
  return detail::select_operation<true, decltype(detail::as_case(std::declval<Cases>()))...>(
      detail::as_case(std::forward<Cases>(cases))...);
}

/// A `select` of the operations that `make` returns for the elements of a range, as in
/// `select(channels, &channel<int>::recv)`. Returns a `selected`. With an empty range it is never ready. It keeps
/// `make`, and a range that is an rvalue.
template <detail::range Range, std::invocable<detail::element_of<Range>&> Make>
auto select(Range&& range, Make make) {
  using made = std::invoke_result_t<Make&, detail::element_of<Range>&>;
  static_assert(lowlevel::operation_like<made>, "select takes single operations or join handles: use race() for tasks");
  using operation = detail::range_select_operation<lowlevel::operation_of<made>>;
  if constexpr (detail::owned_range<Range> && std::is_move_constructible_v<Range>) {
    const auto kept = std::make_shared<std::pair<Range, Make>>(std::forward<Range>(range), std::move(make));
    return operation(kept->first, kept->second, kept);
  } else if constexpr (!std::is_trivially_destructible_v<Make>) {
    const auto kept = std::make_shared<Make>(std::move(make));
    return operation(range, *kept, kept);
  } else {
    return operation(range, make);
  }
}

/// The same for a range of operations, which it uses up, or for a named range of join handles, which it borrows.
/// race.hpp has the form for handles that are given away.
template <detail::range Range>
  requires(!detail::owned_handles<Range>)
auto select(Range&& range) {  // NOLINT(*-missing-std-forward)
  return select(range, std::identity());
}

/// A case that takes part in its `select` only if `condition` is true.
template <lowlevel::operation_like Op>
auto only_if(bool condition, Op&& op) {
  return detail::switched_operation<lowlevel::operation_of<Op>>(condition,
                                                                lowlevel::as_operation(std::forward<Op>(op)));
}

}  // namespace plait
