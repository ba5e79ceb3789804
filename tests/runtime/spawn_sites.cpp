#include "runtime/common.hpp"

#if defined(PLAIT_EACH_1) || defined(PLAIT_PASS) || defined(PLAIT_WITH_ARGUMENTS)
#error "the headers' helper macros must not reach their users"
#endif

namespace plait::test {
namespace {

/// Stores the runtime's dump, taken while the caller waits.
task<> dump_into(std::string& seen) {
  seen = co_await spawn([] { return this_runtime::dump(); });
}

std::string site_above(std::source_location where = std::source_location::current()) {
  return "spawn_sites.cpp:" + std::to_string(where.line() - 1);
}

TEST_CASE("run, race and when_all with several arguments name the caller's line as the spawn site") {
  checked([] {
    std::string seen;
    run({.procs = 1}, dump_into, std::ref(seen));
    expect_contains(seen, site_above());

    // Each is created on one line and awaited on another, so only a spawn site can name the first.
    // The first branch runs in its parent's place, so it is the second that a dump lists.
    auto raced = race(sleep_for_ever(), dump_into(seen));
    const std::string race_line = site_above();
    run({.procs = 1}, std::move(raced));
    expect_contains(seen, race_line);

    event dumped;
    auto joined = when_all(dumped.wait(), finally(dump_into(seen), [&] { dumped.set(); }));
    const std::string when_all_line = site_above();
    run({.procs = 1}, std::move(joined));
    expect_contains(seen, when_all_line);
  });
}

TEST_CASE("run, race and when_all take more arguments than they have overloads for") {
  const auto sum = [](auto... numbers) { return (numbers + ...); };
  CHECK(run(sum, 1, 2, 3, 4, 5, 6, 7, 8, 9) == 45);
  CHECK(run({.procs = 1}, sum, 1, 2, 3, 4, 5, 6, 7, 8) == 36);
  const auto one = [] { return 1; };
  CHECK(std::apply(sum, run(when_all(one, one, one, one, one, one, one, one, one, one))) == 10);
  CHECK(std::get<9>(run(race(sleep(1h), sleep(1h), sleep(1h), sleep(1h), sleep(1h), sleep(1h), sleep(1h), sleep(1h),
                             sleep(1h), one))) == 1);
}

}  // namespace
}  // namespace plait::test
