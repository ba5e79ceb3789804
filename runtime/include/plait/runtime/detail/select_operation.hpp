// A select lists all of its cases on one wait, so the claim that ends the wait also chooses the case. Cases are tried,
// and listed, in a random order, which gives each the same chance wherever it stands. A biased select keeps
// to the order in which they are written.
#pragma once

#include <plait/runtime/detail/ranges.hpp>
#include <plait/runtime/lowlevel/frame_allocator.hpp>
#include <plait/runtime/lowlevel/operation.hpp>
#include <plait/runtime/lowlevel/recheck.hpp>

#include <algorithm>
#include <array>
#include <functional>
#include <tuple>
#include <vector>

namespace plait {

struct otherwise_t {};

/// What a `select` or a `race` over a range returns: the winner's position and its result.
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
/// Returns that number, or `no_case`.
template <class Order, class Attempt>
std::size_t attempt_at_random(std::size_t count, Order order, Attempt attempt) {
  if (count <= 1) return count == 1 && attempt(order(0)) ? order(0) : no_case;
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
  static constexpr wait_reason reason = wait_reason::select;

  static bool consumed() noexcept { return false; }
  static bool may_be_ready() noexcept { return false; }
  static bool try_complete() noexcept { return false; }
  static bool begin_wait(lowlevel::ticket /*wait*/) noexcept { return true; }
  static bool end_wait() noexcept { return false; }
  static auto take() -> std::conditional_t<std::is_same_v<T, otherwise_t>, void, T> {
    if constexpr (!std::is_same_v<T, otherwise_t>) throw_misuse("a case that is never ready has no result");
  }
};

template <class C>
[[gnu::always_inline]] inline auto as_case(C&& what) {
  if constexpr (std::is_same_v<std::remove_cvref_t<C>, otherwise_t>) {
    return idle_case<otherwise_t>();
  } else if constexpr (lowlevel::operation_like<C>) {
    return lowlevel::as_operation(std::forward<C>(what));
  } else {
    static_assert(lowlevel::operation_like<C>,
                  "select takes single operations, such as ch.recv(), sleep(1s) or a named join_handle: use race() for "
                  "tasks");
    return idle_case<int>();  // so that no other error follows
  }
}

template <class Op>
concept network_operation = Op::reason == wait_reason::network;

/// A select with a socket among its cases counts as waiting for the network.
template <class... Ops>
inline constexpr wait_reason select_reason =
    (network_operation<Ops> || ...) ? wait_reason::network : wait_reason::select;

/// `Derived` supplies `any_case(f)`, which calls `f(case, index)` for each case until that returns true, and
/// `any_case_in_turn(f)`, which calls `f(case)` in the same way, in the order of trying.
template <class Derived, bool Retries>
class select_base : public lowlevel::driver<Derived, Retries> {
 public:
  bool begin_wait(lowlevel::ticket wait) {
    return list_cases([wait](auto& op) { return op.begin_wait(wait); });
  }

  bool end_wait() {
    if (chosen_ == no_case) {
      cases().any_case([this](auto& op, std::size_t index) {
        if (op.end_wait()) chosen_ = index;
        return false;
      });
      if (chosen_ == no_case) return false;
      cases().reconsider();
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

  /// A last chance to change `chosen_`, while nothing is listed.
  static void reconsider() noexcept {}

 protected:
  /// Calls `list(case)` for each case, until one returns false. True if none did.
  template <class List>
  bool list_cases(List list) {
    try {
      return !cases().any_case_in_turn([&](auto& op) { return !list(op); });
    } catch (...) {
      if (!end_wait()) throw;
      return false;
    }
  }

  std::size_t chosen_ = no_case;

 private:
  Derived& cases() noexcept { return static_cast<Derived&>(*this); }
};

template <bool Biased, class... Ops>
class [[nodiscard]] select_operation : public select_base<select_operation<Biased, Ops...>, (Ops::retries || ...)> {
  template <class Op>
  static constexpr bool is_otherwise = std::is_same_v<Op, idle_case<otherwise_t>>;
  static constexpr std::array<bool, sizeof...(Ops)> otherwise_at{is_otherwise<Ops>...};
  static constexpr bool has_otherwise = (is_otherwise<Ops> || ...);
  // One attempt at one source is a single step already.
  static constexpr bool has_one_source =
      sizeof...(Ops) <= 2 && ((is_otherwise<Ops> || std::derived_from<Ops, lowlevel::waiter>) && ...);
  static_assert((int{is_otherwise<Ops>} + ...) <= 1, "a select can have only one plait::otherwise");
  static_assert(sizeof...(Ops) <= 256, "pass so many cases to select as a range");
  using first_case = std::tuple_element_t<0, std::tuple<Ops...>>;
  // Cases of one type are reached by their index, which spares a branch that could not be predicted.
  static constexpr bool alike = (std::is_same_v<Ops, first_case> && ...);

 public:
  static constexpr wait_reason reason = select_reason<Ops...>;

  using value_type = std::variant<value_of<taken_from<Ops>>...>;

  [[gnu::always_inline]] explicit select_operation(Ops&&... ops) : cases_{std::move(ops)...} {}

  bool try_complete() {
    if (!choose()) return false;
    reconsider();
    return true;
  }

  /// A case that took nothing gives way to an earlier one, which may have become ready since its attempt, or be a
  /// socket whose event is still on its way.
  void reconsider() noexcept {
    if constexpr (Biased) {
      if (this->chosen_ == 0 || consumed()) return;
      const std::size_t end = otherwise_at[this->chosen_] ? sizeof...(Ops) : this->chosen_;
      const lowlevel::recheck last_look;
      try {
        any_case([&](auto& op, std::size_t index) {
          if (index >= end || !op.try_complete()) return false;
          this->chosen_ = index;
          return true;
        });
      } catch (...) {  // NOLINT(bugprone-empty-catch): that case has not happened, and the chosen one has
      }
    }
  }

  value_type take() {
    if constexpr (alike) {
      auto value = take_value(cases_[this->chosen_]);
      return label([&](auto& /*op*/) -> decltype(auto) { return std::move(value); });
    } else {
      return label([](auto& op) { return take_value(op); });
    }
  }

  std::error_code error() const noexcept {
    return ask_chosen([](const auto& op) { return lowlevel::error_of(op); });
  }
  bool consumed() const noexcept {
    return ask_chosen([](const auto& op) { return lowlevel::consumed(op); });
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

  template <class F>
  bool any_case_in_turn(F f) {
    return first_case_that([](auto& /*op*/) { return true; }, f) != no_case;
  }

 private:
  [[gnu::always_inline]] bool choose() {
    if (attempt_cases()) return true;
    if constexpr (has_otherwise) {
      // The attempts were made one after another, so a case may have been ready at every instant all the same.
      for (bool none_ready = has_one_source; !none_ready;) {
        none_ready = probe();
        // Timers and sockets are late to tell their waiters, so they are asked again. They stay ready once they are.
        if (this->chosen_ != no_case || attempt_cases()) return true;
      }
      this->chosen_ = static_cast<std::size_t>(std::ranges::find(otherwise_at, true) - otherwise_at.begin());
    }
    return has_otherwise;
  }

  bool attempt_cases() {
    this->chosen_ =
        first_case_that([](auto& op) { return may_be_ready(op); }, [](auto& op) { return op.try_complete(); });
    return this->chosen_ != no_case;
  }

  /// Lists every case but the timers, and delists them. True if, while all were listed, no source had anything.
  /// A source may complete a case meanwhile, which is then chosen.
  bool probe() {
    lowlevel::probe_wait probe;
    const lowlevel::ticket wait = probe.get();
    const auto list = [wait]<class Op>(Op& op) { return Op::reason == wait_reason::timer || op.begin_wait(wait); };
    const bool none_ready = this->list_cases(list) && !probe.is_claimed();
    this->end_wait();
    return none_ready;
  }

  /// Calls `f` with the cases that are `eligible`, in their order, until it returns true. Returns that one's index.
  template <class Eligible, class F>
    requires Biased
  std::size_t first_case_that(Eligible eligible, F f) {
    std::size_t found = no_case;
    any_case([&](auto& op, std::size_t index) {
      if (eligible(op) && f(op)) found = index;
      return found != no_case;
    });
    return found;
  }

  /// The same in a random order.
  template <class Eligible, class F>
    requires(!Biased)
  [[gnu::always_inline]] std::size_t first_case_that(Eligible eligible, F f) {
    // Leaving a case out takes no branch, whereas drawing it in vain would take a mispredicted one.
    std::array<std::uint8_t, sizeof...(Ops)> order{};
    std::size_t count = 0;
    any_case([&](auto& op, std::size_t index) {
      order[count] = static_cast<std::uint8_t>(index);
      count += eligible(op) ? 1 : 0;
      return false;
    });
    return attempt_at_random(
        count, [&](std::size_t place) -> auto& { return order[place]; },
        [&](std::size_t wanted) {
          if constexpr (alike) {
            return f(cases_[wanted]);
          } else {
            return any_case([&](auto& op, std::size_t index) { return index == wanted && f(op); });
          }
        });
  }

  template <class Ask>
  auto ask_chosen(Ask ask) const noexcept {
    decltype(ask(std::get<0>(cases_))) answer{};
    std::size_t index = 0;
    std::apply([&](const Ops&... op) { ((answer = index++ == this->chosen_ ? ask(op) : answer), ...); }, cases_);
    return answer;
  }

  /// The variant for the chosen case, holding `value(case)`.
  template <std::size_t Index = 0, class Value>
  value_type label(Value value) {
    if constexpr (Index + 1 < sizeof...(Ops)) {
      if (this->chosen_ != Index) return label<Index + 1>(value);
    }
    return value_type(std::in_place_index<Index>, value(std::get<Index>(cases_)));
  }

  std::conditional_t<alike, std::array<first_case, sizeof...(Ops)>, std::tuple<Ops...>> cases_;
};

template <class Op>
class [[nodiscard]] range_select_operation : public select_base<range_select_operation<Op>, Op::retries> {
 public:
  static constexpr wait_reason reason = select_reason<Op>;

  using value_type = selected<taken_from<Op>>;

  /// `kept` owns whatever of `range` and `make` the cases may borrow from.
  template <class Range, class Make>
  range_select_operation(Range& range, Make& make, std::shared_ptr<void> kept = nullptr) : kept_(std::move(kept)) {
    if constexpr (requires { std::size(range); }) cases_.reserve(std::size(range));
    for (auto&& element : range) cases_.push_back({lowlevel::as_operation(std::invoke(make, element)), cases_.size()});
  }

  bool try_complete() {
    this->chosen_ = first_at_random([](Op& op) { return op.try_complete(); });
    return this->chosen_ != no_case;
  }

  value_type take() { return {this->chosen_, take_value(cases_[this->chosen_].op)}; }
  std::error_code error() const noexcept { return lowlevel::error_of(cases_[this->chosen_].op); }
  bool consumed() const noexcept { return lowlevel::consumed(cases_[this->chosen_].op); }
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

  template <class F>
  bool any_case_in_turn(F f) {
    return first_at_random(f) != no_case;
  }

 private:
  template <class F>
  std::size_t first_at_random(F f) {
    return attempt_at_random(
        cases_.size(), [this](std::size_t place) -> auto& { return cases_[place].order; },
        [&](std::size_t index) { return f(cases_[index].op); });
  }

  struct entry {
    Op op;
    std::size_t order;  // one place of the shuffle, which has nothing to do with `op`
  };
  std::shared_ptr<void> kept_;
  std::vector<entry, lowlevel::frame_allocator<entry>> cases_;
};

}  // namespace detail
}  // namespace plait
