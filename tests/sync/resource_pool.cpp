#include <plait/testing.hpp>

#include "helpers.hpp"
#include "support/log_capture.hpp"

namespace plait::test {
namespace {

/// Creates numbered resources, and counts those that exist.
struct factory {
  struct closer {
    void operator()(const int* number) const noexcept {
      --*alive;
      delete number;
    }
    std::atomic<int>* alive;
  };
  using resource = std::unique_ptr<int, closer>;

  auto creator() {
    return [this]() -> task<resource> {
      co_await yield();
      if (fails) throw std::runtime_error("refused");
      expect_at_most(++alive, most);
      co_return resource(new int(++made), closer{&alive});
    };
  }

  int most = 1;
  bool fails = false;
  std::atomic<int> alive = 0;
  std::atomic<int> made = 0;
};
using pool = resource_pool<factory::resource>;

task<int> number_from(pool& source) {
  const pool::lease held = co_await source.acquire();
  co_return **held;
}

task<> fail_with_lease(pool& source) {
  const pool::lease held = co_await source.acquire();
  throw std::runtime_error("half-way");
}

task<> hold_for_ever(pool::lease /*held*/) { co_await sleep(24h); }

void simulated(const std::function<task<>()>& body) {
  checked([&] { testing::simulate({.seed = 1, .shuffle = false}, body); });
}

TEST_CASE("a pool reuses what comes back, serves waiters in order, and loses no place to a failure") {
  simulated([]() -> task<> {
    factory source{.fails = true};
    pool resources({.most = 1}, source.creator());
    expect_eq((co_await ending_of(resources.acquire())).what, "refused");
    source.fails = false;
    co_await expect_refused(spawn(resources.acquire()));
    pool::lease held = co_await resources.acquire();
    expect((co_await ending_of(timeout(1s, resources.acquire()))).code == std::errc::timed_out);
    auto first = spawn(resources.acquire());
    auto second = spawn(number_from(resources));
    co_await sleep(1s);
    held.release();
    expect(ending_of_call([&] { return **held; }).misuse);
    held = co_await first;
    expect_eq(**held, 1);
    expect(!second.done() && resources.in_use() == 1);
    held.discard();
    expect_eq(co_await second, 2);
    expect(resources.in_use() == 0 && resources.idle() == 1);
  });
}

TEST_CASE("with no clean-up, a lease that an exception or cancellation ends loses its resource") {
  simulated([]() -> task<> {
    factory source;
    pool resources({.most = 1}, source.creator());
    co_await ending_of(fail_with_lease(resources));
    expect_eq(source.alive.load(), 0);
    pool::lease held = co_await resources.acquire();
    co_await ending_of(timeout(1s, hold_for_ever(std::move(held))));
    expect_eq(co_await number_from(resources), 3);
  });
}

TEST_CASE("a resource keeps its place while it is cleaned, and comes back only if that succeeds") {
  simulated([]() -> task<> {
    const log_capture logs;
    factory source;
    std::string outcome = "clean";
    pool::options settings{.most = 1, .clean_timeout = 10s};
    settings.clean = [&](factory::resource& /*dirty*/) -> task<bool> {
      co_await sleep(outcome == "slow" ? 1h : 1s);
      if (outcome == "throws") throw std::runtime_error("beyond repair");
      co_return outcome == "clean";
    };
    pool resources(settings, source.creator());
    int expected = 1;
    for (const char* each : {"clean", "dirty", "throws", "slow"}) {
      outcome = each;
      const auto start = steady_clock::now();
      co_await ending_of(fail_with_lease(resources));
      expect_eq(co_await number_from(resources), expected++);
      expect(steady_clock::now() - start >= 1s);
    }
    expect(logs.count("beyond repair") == 1 && logs.count("timeout of 10 s") == 1);

    (co_await resources.acquire()).release_with_error();
    co_await sleep(1s);
    resources.close();
    const auto closed_at = steady_clock::now();
    co_await resources.wait_idle();
    expect(steady_clock::now() == closed_at && source.alive == 0);
    expect_eq(logs.count("[error]"), 2);
  });
}

TEST_CASE("an idle resource that is too old or fails its check is replaced") {
  simulated([]() -> task<> {
    factory source;
    pool::options settings{.most = 1, .idle_timeout = 1min};
    settings.check = [](factory::resource& idle) { return *idle != 2; };
    pool resources(settings, source.creator());
    co_await number_from(resources);
    co_await sleep(59s);
    expect_eq(co_await number_from(resources), 1);
    co_await sleep(61s);
    expect_eq(co_await number_from(resources), 2);
    expect_eq(co_await number_from(resources), 3);
  });
}

TEST_CASE("leases, waiters and stored calls may outlive their pool") {
  simulated([]() -> task<> {
    factory source;
    auto resources = std::make_unique<pool>(pool::options{.most = 1}, source.creator());
    pool::lease held = co_await resources->acquire();
    auto waiting = spawn(resources->acquire());
    task<pool::lease> stored = resources->acquire();
    co_await sleep(1s);
    resources.reset();
    expect_contains((co_await ending_of(waiting)).what, "closed resource_pool");
    expect_contains((co_await ending_of(std::move(stored))).what, "closed resource_pool");
    expect_eq(**held, 1);
    held = {};
    expect_eq(source.alive.load(), 0);
  });
}

TEST_CASE("a pool never has more than its most, however leases end") {
  on_each_size([]() -> task<> {
    factory source{.most = 3};
    pool::options settings{.most = 3, .clean_timeout = 24h};
    settings.clean = [](factory::resource& dirty) -> task<bool> { co_return *dirty % 2 == 0; };
    pool resources(settings, source.creator());
    co_await together(8, [&](int user) -> task<> {
      for (int round = 0; round < 100; ++round) {
        auto held = co_await as_result(timeout(user * 20us, resources.acquire()));
        if (held && round % 3 == 0) held->release_with_error();
      }
    });
    co_await resources.wait_idle();
    expect_eq(resources.in_use(), 0);
    expect_eq(resources.idle(), source.alive.load());
  });
}

TEST_CASE("a pool refuses bad options by name") {
  const auto refusal = [](const resource_pool_options<int>& settings) {
    return ending_of_call([&] { const resource_pool<int> refused(settings, [] { return 1; }); }).what;
  };
  checked([&] {
    expect_contains(refusal({.most = 0}), "`most` must be at least 1");
    expect_contains(refusal({.clean_timeout = -1s}), "`clean_timeout` must be positive");
    expect_contains(refusal({.idle_timeout = 0s}), "`idle_timeout` must be positive");
  });
}

}  // namespace
}  // namespace plait::test
