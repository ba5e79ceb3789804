// Tables for what a processor does next: policy/pick.hpp and policy/turns.hpp.
#include "runtime/slices.hpp"
#include "runtime/src/policy/pick.hpp"
#include "runtime/src/policy/turns.hpp"
#include "support/catch.hpp"

namespace plait::detail {
namespace {

constexpr nanos owed_after = tuning::slices_before_turn * one_slice;

TEST_CASE("what a processor does next") {
  const auto [rule, state, expected] = GENERATE(table<const char*, pick_state, pick>({
      {"nothing waits", {}, pick::search},
      {"a turn is no work",
       {.calls_are_due = true, .ordinary_has_turn = true, .threads_have_turn = true, .background_is_due = true},
       pick::search},

      {"woken work goes first",
       {.woken = true,
        .ready = true,
        .offers = true,
        .intake = true,
        .calls = true,
        .threads = true,
        .background = true},
       pick::woken},
      {"but not in ordinary work's turn", {.woken = true, .ready = true, .ordinary_has_turn = true}, pick::ready},
      {"unless there is none", {.woken = true, .ordinary_has_turn = true}, pick::woken},

      {"calls wait for tasks that may add theirs", {.ready = true, .calls = true}, pick::ready},
      {"but not for threads or background work", {.calls = true, .threads = true, .background = true}, pick::calls},
      {"nor once they are due",
       {.woken = true, .calls = true, .threads = true, .calls_are_due = true, .threads_have_turn = true},
       pick::calls},

      {"stopped threads wait for tasks", {.intake = true, .threads = true}, pick::intake},
      {"but not in their turn",
       {.woken = true, .ready = true, .threads = true, .ordinary_has_turn = true, .threads_have_turn = true},
       pick::thread},
      {"nor for background work", {.threads = true, .background = true}, pick::thread},

      {"background work runs when nothing else waits", {.background = true}, pick::background},
      {"and otherwise waits", {.offers = true, .background = true}, pick::offers},
      {"until it is due", {.offers = true, .background = true, .background_is_due = true}, pick::background},
      {"even then woken work goes first", {.woken = true, .background = true, .background_is_due = true}, pick::woken},
      {"except in ordinary work's turn",
       {.woken = true, .background = true, .ordinary_has_turn = true, .background_is_due = true},
       pick::background},
  }));
  CAPTURE(rule);
  CHECK(choose(state) == expected);
}

TEST_CASE("the queues of ordinary tasks take turns") {
  const auto [state, expected] = GENERATE(table<pick_state, pick>({
      {{.woken = true, .calls = true, .threads = true, .background = true}, pick::search},
      {{.ready = true, .offers = true, .intake = true, .last_ordinary = pick::ready}, pick::offers},
      {{.ready = true, .offers = true, .intake = true, .last_ordinary = pick::offers}, pick::intake},
      {{.ready = true, .offers = true, .intake = true, .last_ordinary = pick::intake}, pick::ready},
      {{.ready = true, .intake = true, .last_ordinary = pick::ready}, pick::intake},
      {{.ready = true, .offers = true, .last_ordinary = pick::offers}, pick::ready},
      {{.offers = true, .intake = true, .last_ordinary = pick::intake}, pick::offers},
      {{.ready = true, .last_ordinary = pick::ready}, pick::ready},
      {{.offers = true, .last_ordinary = pick::offers}, pick::offers},
      {{.intake = true, .last_ordinary = pick::intake}, pick::intake},
  }));
  CHECK(choose_ordinary(state) == expected);
}

TEST_CASE("in every state, a processor picks something that waits, and searches only if nothing does") {
  constexpr std::array flags{&pick_state::woken,
                             &pick_state::ready,
                             &pick_state::offers,
                             &pick_state::intake,
                             &pick_state::calls,
                             &pick_state::threads,
                             &pick_state::background,  // so far in the order of `pick`
                             &pick_state::calls_are_due,
                             &pick_state::ordinary_has_turn,
                             &pick_state::threads_have_turn,
                             &pick_state::background_is_due};
  constexpr unsigned any_work = (1U << static_cast<unsigned>(pick::search)) - 1;
  const pick last = GENERATE(pick::ready, pick::offers, pick::intake);
  for (unsigned bits = 0; bits < 1U << flags.size(); ++bits) {
    pick_state state{.last_ordinary = last};
    for (std::size_t i = 0; i < flags.size(); ++i) state.*flags.at(i) = (bits >> i & 1) != 0;
    const pick chosen = choose(state);
    CAPTURE(bits);
    REQUIRE((chosen == pick::search ? (bits & any_work) == 0 : state.*flags.at(static_cast<std::size_t>(chosen))));
  }
}

TEST_CASE("rounds shrink at once, and grow slowly") {
  constexpr nanos period = tuning::maintenance_period;
  static constexpr int most = tuning::most_switches_per_round;
  const auto [rule, limit, switches, took, expected] =
      GENERATE_COPY(table<const char*, int, std::uint32_t, nanos, int>({
          {"on time", 8, 8, period, 8},
          {"four times too long", 8, 8, 4 * period, 2},
          {"one long task", most, 1, second, 1},
          {"very quick", 8, 8, period / 100, 16},
          {"too quick for the clock", 8, 8, 0, 16},
          {"at the most", most, most, 1, most},
          {"no switch at all", 8, 0, period, 1},
      }));
  CAPTURE(rule);
  CHECK(next_round_limit(limit, switches, took) == expected);
}

TEST_CASE("work that has been passed over gets a turn about as long as it waited") {
  constexpr nanos start = second;
  const auto [waited, length] = GENERATE_COPY(table<nanos, nanos>({
      {0, 0},
      {owed_after - 1, 0},
      {owed_after, owed_after},
      {patient_slice, patient_slice},
      {second, patient_slice},
  }));
  CAPTURE(waited);
  const nanos now = start + waited;
  const turn given = turn::none(start).renewed(now, one_slice);
  CHECK(given.lasts(now, false, one_slice) == (length != 0));
  CHECK(!given.lasts(now + length, false, one_slice));
  if (length == 0) {
    CHECK(given.passed_over_since == start);
  } else {
    CHECK(given.lasts(now + length - 1, false, one_slice));
    // The time of the turn itself does not count towards the next.
    CHECK(given.renewed(now + length, one_slice).began == now);
  }
}

TEST_CASE("woken work cuts a turn short") {
  constexpr turn lengthy{.began = second, .ends = second + patient_slice};
  CHECK(lengthy.ends_for_woken(one_slice) == second + short_turn);
  CHECK(lengthy.lasts(second + short_turn - 1, true, one_slice));
  CHECK(!lengthy.lasts(second + short_turn, true, one_slice));
  CHECK(turn{.began = second, .ends = second + one_slice}.ends_for_woken(one_slice) == second + one_slice);
}

TEST_CASE("a turn that nobody else wanted ends at once for woken work, and later for the rest") {
  constexpr turn given = turn::unclaimed(second, one_slice);
  CHECK(!given.lasts(second, true, one_slice));
  CHECK(given.lasts(second + owed_after - 1, false, one_slice));
  CHECK(!given.lasts(second + owed_after, false, one_slice));
  CHECK(!given.renewed(second + owed_after, one_slice).lasts(second + owed_after, false, one_slice));
}

TEST_CASE("a preempted thread's turns grow, and the last is short again") {
  constexpr nanos growth = tuning::turn_growth;
  const auto [number, length, patience] = GENERATE_COPY(table<int, nanos, nanos>({
      {0, 1, growth},
      {1, growth, growth * growth},
      {2, growth * growth, growth * growth * growth},
      {thread_turn::last_number, growth, growth * growth * growth},
  }));
  CAPTURE(number);
  CHECK(thread_turn::numbered(number, one_slice).length == length * patient_slice);
  CHECK(thread_turn::numbered(number, one_slice).patience == patience * patient_slice);
  CHECK(thread_turn::numbered(number, 1'000'000 * second).patience == thread_turn::numbered(number, second).patience);
}

TEST_CASE("background work gets a tenth of the time, within bounds") {
  CHECK(background_pause(0) == millisecond);
  CHECK(background_pause(millisecond) == 9 * millisecond);
  CHECK(background_pause(second) == 20 * millisecond);
  CHECK(background_pause(never / 9) == 20 * millisecond);
}

}  // namespace
}  // namespace plait::detail
