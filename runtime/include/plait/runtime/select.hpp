// A select lists all of its cases on one wait, so the claim that ends the wait also chooses the case. Cases that are
// ready at the start are tried in a random order, which gives each of them the same chance wherever it stands.
#pragma once

#include <plait/runtime/lowlevel/operation.hpp>

#include <array>
#include <functional>
#include <iterator>
#include <tuple>
#include <vector>

namespace plait {

struct otherwise_t {};
/// The case of a `select` that is taken if no other is ready.
inline constexpr otherwise_t otherwise;

/// What a `select` or a `race` over a range gives: the winner's position and its result.
template <class T>
struct selected {
  std::size_t index;
  lowlevel::value_of<T> value;
};

namespace detail {

constexpr std::size_t no_case = SIZE_MAX;

template <class Op>
using taken_from = decltype(std::declval<Op&>().take());

/// The result of an operation that has happened, with `std::monostate` for none.
template <class Op>
value_of<taken_from<Op>> take_value(Op& op) {
  if constexpr (std::is_void_v<taken_from<Op>>) {
    op.take();
    return {};
  } else {
    return op.take();
  }
}

/// An operation may have `bool may_be_ready() const`, which is false only if an attempt would fail.
template <class Op>
bool may_be_ready(const Op& op) noexcept {
  if constexpr (requires { op.may_be_ready(); }) {
    return op.may_be_ready();
  } else {
    return true;
  }
}

/// Calls `attempt` with the numbers `order(0)` to `order(count - 1)`, shuffling them as it goes, until one succeeds.
/// Gives that number, or `no_case`.
template <class Order, class Attempt>
std::size_t attempt_at_random(std::size_t count, Order order, Attempt attempt) {
  std::uint32_t& state = this_thread().random;
  for (std::size_t left = count; left != 0; --left) {
    state += 0x9e3779b9;
    const auto mixed = static_cast<std::uint32_t>(std::uint64_t{state} * (state ^ 0x85ebca6b) >> 16) * 0xc2b2ae35;
    auto& drawn = order(std::uint64_t{mixed} * left >> 32);
    const auto number = drawn;
    if (attempt(number)) return number;
    drawn = std::exchange(order(left - 1), number);
  }
  return no_case;
}

/// A case that is never ready. A select takes an `idle_case<otherwise_t>` when nothing else is.
template <class T>
class idle_case : public lowlevel::driver<idle_case<T>, false> {
 public:
  static bool may_be_ready() noexcept { return false; }
  static bool try_complete() noexcept { return false; }
  static bool begin_wait(lowlevel::ticket /*wait*/) noexcept { return true; }
  static bool end_wait() noexcept { return false; }
  static auto take() -> std::conditional_t<std::is_same_v<T, otherwise_t>, void, T> {
    if constexpr (!std::is_same_v<T, otherwise_t>) throw_misuse("a case that is never ready has no result");
  }
};

template <class C>
auto as_case(C&& what) {
  if constexpr (std::is_same_v<std::remove_cvref_t<C>, otherwise_t>) {
    return idle_case<otherwise_t>();
  } else {
    static_assert(lowlevel::operation_like<C>,
                  "select takes single operations, such as ch.recv(), sleep(1s) or a named join_handle: use race() for "
                  "tasks");
    return lowlevel::as_operation(std::forward<C>(what));
  }
}

template <class Op>
concept network_operation = Op::reason == wait_reason::network;

/// A select with a socket among its cases counts as waiting for the network.
template <class... Ops>
inline constexpr wait_reason select_reason =
    (network_operation<Ops> || ...) ? wait_reason::network : wait_reason::select;

/// `Derived` supplies `any_case(f)`, which calls `f(case, index)` for each case until that gives true.
template <class Derived, bool Retries>
class select_base : public lowlevel::driver<Derived, Retries> {
 public:
  bool begin_wait(lowlevel::ticket wait) {
    try {
      return !cases().any_case([&](auto& op, std::size_t) { return !op.begin_wait(wait); });
    } catch (...) {
      if (!end_wait()) throw;
      return false;
    }
  }

  bool end_wait() {
    if (chosen_ == no_case) {
      cases().any_case([this](auto& op, std::size_t index) {
        if (op.end_wait()) chosen_ = index;
        return false;
      });
      if (chosen_ == no_case) return false;
    }
    forfeit();
    return true;
  }

  void forfeit() noexcept {
    cases().any_case([](auto& op, std::size_t) {
      lowlevel::forfeit(op);
      return false;
    });
  }

 protected:
  std::size_t chosen_ = no_case;

 private:
  Derived& cases() noexcept { return static_cast<Derived&>(*this); }
};

template <class... Ops>
class [[nodiscard]] select_operation : public select_base<select_operation<Ops...>, (Ops::retries || ...)> {
  template <class Op>
  static constexpr bool is_otherwise = std::is_same_v<Op, idle_case<otherwise_t>>;
  static_assert((int{is_otherwise<Ops>} + ...) <= 1, "a select can have only one plait::otherwise");
  static_assert(sizeof...(Ops) <= 256, "pass so many cases to select as a range");
  // Cases of one type are reached by their index, which spares a branch that could not be predicted.
  static constexpr bool alike = (std::is_same_v<Ops, std::tuple_element_t<0, std::tuple<Ops...>>> && ...);

 public:
  static constexpr wait_reason reason = select_reason<Ops...>;

  using value_type = std::variant<value_of<taken_from<Ops>>...>;

  explicit select_operation(Ops&&... ops) : cases_(std::move(ops)...) {}

  bool try_complete() {
    // Leaving out those that are sure to wait takes no branch, whereas drawing one would take a mispredicted one.
    std::array<std::uint8_t, sizeof...(Ops)> order{};
    std::size_t count = 0;
    any_case([&](auto& op, std::size_t index) {
      order[count] = static_cast<std::uint8_t>(index);
      count += may_be_ready(op) ? 1 : 0;
      return false;
    });
    this->chosen_ = attempt_at_random(
        count, [&](std::size_t place) -> auto& { return order[place]; },
        [this](std::size_t wanted) {
          if constexpr (alike) {
            return case_at(wanted).try_complete();
          } else {
            return any_case([&](auto& op, std::size_t index) { return index == wanted && op.try_complete(); });
          }
        });
    return this->chosen_ != no_case || any_case([this]<class Op>(Op& /*op*/, std::size_t index) {
             if (is_otherwise<Op>) this->chosen_ = index;
             return is_otherwise<Op>;
           });
  }

  value_type take() {
    if constexpr (alike) {
      auto value = take_value(case_at(this->chosen_));
      return label([&](auto& /*op*/) -> decltype(auto) { return std::move(value); });
    } else {
      return label([](auto& op) { return take_value(op); });
    }
  }

  std::error_code error() const noexcept {
    std::error_code code;
    std::size_t index = 0;
    std::apply([&](const Ops&... op) { ((code = index++ == this->chosen_ ? lowlevel::error_of(op) : code), ...); },
               cases_);
    return code;
  }

  auto own() {
    return std::apply([](Ops&... op) { return std::tuple<decltype(lowlevel::own(op))...>{lowlevel::own(op)...}; },
                      cases_);
  }

  template <class F>
  bool any_case(F f) {
    return [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      return (f(std::get<Index>(cases_), Index) || ...);
    }(std::index_sequence_for<Ops...>());
  }

 private:
  auto& case_at(std::size_t index) noexcept {
    return *std::apply([](Ops&... op) { return std::array{&op...}; }, cases_)[index];
  }

  /// The variant for the chosen case, holding `value(case)`.
  template <std::size_t Index = 0, class Value>
  value_type label(Value value) {
    if constexpr (Index + 1 < sizeof...(Ops)) {
      if (this->chosen_ != Index) return label<Index + 1>(value);
    }
    return value_type(std::in_place_index<Index>, value(std::get<Index>(cases_)));
  }

  std::tuple<Ops...> cases_;
};

/// Takes memory from where coroutine frames do, which is recycled.
template <class T>
struct frame_allocator {
  using value_type = T;
  frame_allocator() = default;
  template <class U>
  explicit frame_allocator(const frame_allocator<U>& /*other*/) noexcept {}
  static T* allocate(std::size_t count) { return static_cast<T*>(allocate_frame(count * sizeof(T))); }
  static void deallocate(T* memory, std::size_t count) noexcept { free_frame(memory, count * sizeof(T)); }
  bool operator==(const frame_allocator&) const = default;
};

template <class Op>
class [[nodiscard]] range_select_operation : public select_base<range_select_operation<Op>, Op::retries> {
 public:
  static constexpr wait_reason reason = select_reason<Op>;

  using value_type = selected<taken_from<Op>>;

  template <class Range, class Make>
  range_select_operation(Range& range, Make& make) {
    if constexpr (requires { std::size(range); }) cases_.reserve(std::size(range));
    for (auto&& element : range) cases_.push_back({lowlevel::as_operation(std::invoke(make, element)), cases_.size()});
  }

  bool try_complete() {
    this->chosen_ = attempt_at_random(
        cases_.size(), [this](std::size_t place) -> auto& { return cases_[place].order; },
        [this](std::size_t index) { return cases_[index].op.try_complete(); });
    return this->chosen_ != no_case;
  }

  value_type take() { return {this->chosen_, take_value(cases_[this->chosen_].op)}; }
  std::error_code error() const noexcept { return lowlevel::error_of(cases_[this->chosen_].op); }
  bool empty() const noexcept { return cases_.empty(); }

  auto own() {
    std::vector<decltype(lowlevel::own(std::declval<Op&>()))> kept;
    kept.reserve(cases_.size());
    for (entry& each : cases_) kept.push_back(lowlevel::own(each.op));
    return kept;
  }

  template <class F>
  bool any_case(F f) {
    for (std::size_t index = 0; index != cases_.size(); ++index) {
      if (f(cases_[index].op, index)) return true;
    }
    return false;
  }

 private:
  struct entry {
    Op op;
    std::size_t order;  // one place of the shuffle, which has nothing to do with `op`
  };
  std::vector<entry, frame_allocator<entry>> cases_;
};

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
  auto own() { return lowlevel::own(op_); }

 private:
  Op op_;
  bool on_;
};

template <class R>
concept range = requires(R& elements) { std::begin(elements) != std::end(elements); };

/// Leaves ranges to the other overloads, and numbers to POSIX's `select` under `using namespace plait`.
template <class C>
concept may_be_case = !range<C> && !std::integral<std::remove_cvref_t<C>>;

template <range R>
using element_of = std::remove_reference_t<decltype(*std::begin(std::declval<R&>()))>;

}  // namespace detail

/// Waits until one of the operations can happen, and does that one alone. Gives a `std::variant` whose index is its
/// position, or throws its error. Each ready case has the same chance. A select is itself a single operation.
/// Cancelled: no case took effect.
template <class... Cases>
  requires(sizeof...(Cases) > 0 && (detail::may_be_case<Cases> && ...))
auto select(Cases&&... cases) {
  return detail::select_operation<decltype(detail::as_case(std::declval<Cases>()))...>(
      detail::as_case(std::forward<Cases>(cases))...);
}

/// The same for the operations that `make` gives for the elements of a range, as in
/// `select(channels, &channel<int>::recv)`. Gives a `selected`. With an empty range it is never ready.
template <detail::range Range, std::invocable<detail::element_of<Range>&> Make>
auto select(Range&& range, Make make) {  // NOLINT(*-missing-std-forward)
  using made = std::invoke_result_t<Make&, detail::element_of<Range>&>;
  static_assert(lowlevel::operation_like<made>, "select takes single operations or join handles: use race() for tasks");
  return detail::range_select_operation<lowlevel::operation_of<made>>(range, make);
}

/// The same for a range of operations, which it uses up, or of join handles, which it borrows.
template <detail::range Range>
auto select(Range&& range) {
  return select(std::forward<Range>(range), std::identity());
}

/// A case that takes part in its `select` only if `condition` is true.
template <lowlevel::operation_like Op>
auto only_if(bool condition, Op&& op) {
  return detail::switched_operation<lowlevel::operation_of<Op>>(condition,
                                                                lowlevel::as_operation(std::forward<Op>(op)));
}

}  // namespace plait
