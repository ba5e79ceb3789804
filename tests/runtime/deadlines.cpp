// What a task can learn of its time-outs and its cancellation, and the pieces that build on that.
#include <plait/testing.hpp>

#include "support/log_capture.hpp"
#include "support/runner.hpp"

namespace plait::test {
namespace {

using namespace std::chrono_literals;

void simulated(const std::function<task<>()>& body) {
  for (std::uint64_t seed = 1; seed <= 5; ++seed) checked([&] { testing::simulate({.seed = seed}, body); });
}

task<> expect_left(std::optional<steady_clock::duration> left, call_site site = call_site::current()) {
  const auto deadline = this_task::deadline();
  expect(left ? deadline == steady_clock::now() + *left : !deadline, site);
  co_return;
}

task<> in_group(task<> first, task<> second) {
  co_await scope([&](task_group& group) {
    group.spawn(std::move(first));
    group.spawn(std::move(second));
  });
}

task<> wait_for_ever() { co_await sleep(24h); }

task<> expect_cause(cancel_cause cause, call_site site = call_site::current()) {
  expect((co_await ending_of(wait_for_ever())).cancelled, site);
  expect_eq(to_string(this_task::cancel_cause()), to_string(cause), site);
  co_await shield([site] { expect(this_task::cancel_cause() == cancel_cause::none, site); });
}

std::string line_above(call_site site = call_site::current()) {
  return std::string(site.file_name()) + ':' + std::to_string(site.line() - 1);
}

task<> fail_soon() {
  co_await sleep(1s);
  throw std::runtime_error("failed");
}

TEST_CASE("a deadline is the earliest of the enclosing ones, and reaches children but passes no shield or spawn") {
  CHECK(!this_task::deadline());
  simulated([]() -> task<> {
    co_await expect_left(std::nullopt);
    co_await timeout(5s, timeout(9s, expect_left(5s)));
    co_await timeout(9s, timeout(5s, in_group(expect_left(5s), pinned(expect_left(5s)))));
    co_await timeout(5s, when_all(expect_left(5s), expect_left(5s), timeout(1s, expect_left(1s))));
    co_await timeout(5s, when_all(shield(sleep(1s)), expect_left(5s)));
    co_await timeout(5s, shield(in_group(expect_left(std::nullopt), timeout(9s, expect_left(9s)))));
    co_await timeout(5s, [] { return spawn(expect_left(std::nullopt)); });
    co_await timeout(std::chrono::hours::max(), expect_left(std::nullopt));
  });
}

TEST_CASE("a deadline on another clock is given on the steady one") {
  on_runtime({.procs = 1}, []() -> task<> {
    const auto deadline = co_await timeout_at(std::chrono::system_clock::now() + 2h, this_task::deadline);
    expect(deadline > steady_clock::now() + 1h && deadline < steady_clock::now() + 3h);
  });
}

TEST_CASE("a cancelled task and its children learn the first cause") {
  CHECK(this_task::cancel_cause() == cancel_cause::none);
  simulated([]() -> task<> {
    const auto tree = [](cancel_cause cause) {
      return in_group(expect_cause(cause), timeout(1h, expect_cause(cause)));
    };
    co_await ending_of(timeout(1s, tree(cancel_cause::deadline)));
    co_await ending_of(timeout(0s, tree(cancel_cause::deadline)));
    co_await ending_of(in_group(tree(cancel_cause::failed_sibling), fail_soon()));
    co_await ending_of(when_all(tree(cancel_cause::failed_sibling), fail_soon()));
    co_await ending_of(when_all(fail_soon(), expect_cause(cancel_cause::failed_sibling)));
    co_await race(tree(cancel_cause::request), sleep(1s));
    auto root = spawn(tree(cancel_cause::request));
    root.cancel();
    co_await ending_of(root);

    const auto slow_to_notice = []() -> task<> {
      co_await shield(sleep(2s));
      co_await expect_cause(cancel_cause::deadline);
    };
    co_await ending_of(timeout(500ms, in_group(slow_to_notice(), shield(fail_soon()))));
  });
  checked([] { runtime({.procs = 1}).spawn(timeout(1h, expect_cause(cancel_cause::shutdown))); });
}

TEST_CASE("one child can be cancelled, before it starts or later, and its siblings go on") {
  simulated([]() -> task<> {
    child_handle outlasting;
    int finished = 0;
    co_await scope(2, [&](task_group& group) -> task<> {
      const child_handle running = group.spawn_cancellable(expect_cause, cancel_cause::request, call_site::current());
      outlasting = group.spawn_cancellable([&]() -> task<> {
        co_await sleep(2s);
        ++finished;
      });
      const child_handle held = group.spawn_cancellable(wait_for_ever());
      held.cancel();
      co_await sleep(1s);
      running.cancel();
    });
    expect_eq(finished, 1);
    outlasting.cancel();
    child_handle().cancel();
    expect(!this_task::is_cancelled());
  });
}

TEST_CASE("a time-out's error names its span and its line") {
  simulated([]() -> task<> {
    auto inner = timeout(1500us, sleep(24h));
    expect_contains((co_await ending_of(timeout(1h, inner))).what, "timeout of 1.5 ms set at " + line_above());
    auto outer = timeout(90s, timeout(1h, wait_for_ever()));
    expect_contains((co_await ending_of(outer)).what, "timeout of 90 s set at " + line_above());
  });
}

TEST_CASE("a timer can be moved either way, stopped and used again while tasks wait for it") {
  simulated([]() -> task<> {
    const auto start = steady_clock::now();
    timer idle(2s);
    const auto expires_at = [&](std::chrono::seconds when) -> task<> {
      co_await idle.wait();
      expect_eq((steady_clock::now() - start) / 1s, when.count());
    };
    auto waiting = spawn(in_group(expires_at(4s), expires_at(4s)));
    co_await sleep(1s);
    idle.reset(3s);
    co_await waiting;
    expect(idle.expired());

    idle.stop();
    auto named = idle.wait();
    expect((co_await ending_of(timeout(1s, named))).code == std::errc::timed_out);
    waiting = spawn(expires_at(7s));
    co_await sleep(1s);
    idle.reset(1s);
    co_await waiting;
    co_await named;

    ticker every(1s);
    co_await sleep(5s);
    every.reset(3s);
    co_await every.tick();
    expect_eq((steady_clock::now() - start) / 1s, 15);
  });
}

TEST_CASE("retry backs off with jitter up to its longest delay, and throws the last failure") {
  simulated([]() -> task<> {
    const log_capture logs;
    std::vector<steady_clock::time_point> calls;
    const auto ask = [&]() -> task<std::size_t> {
      calls.push_back(steady_clock::now());
      if (calls.size() < 7) throw std::runtime_error("attempt " + std::to_string(calls.size()));
      co_return calls.size();
    };
    const retry_options settings{.attempts = 5, .delay = 1s, .max_delay = 4s};
    expect_eq((co_await ending_of(retry(settings, ask))).what, "attempt 5");
    constexpr std::array longest{1000ms, 2000ms, 4000ms, 4000ms};
    for (std::size_t i = 0; i < longest.size(); ++i) {
      const auto pause = calls[i + 1] - calls[i];
      expect(pause >= longest[i] / 2 && pause <= longest[i] + 1ms);
    }
    expect(calls[4] - calls[3] != calls[3] - calls[2]);
    expect_eq(logs.count("[debug] retrying"), 4);
    expect_eq(co_await retry(settings, ask), 7);
  });
}

TEST_CASE("retry gives up at once for misuse, a refusal, cancellation, or a deadline that it would pass") {
  simulated([]() -> task<> {
    int calls = 0;
    const auto refused = [&]() -> task<> {
      ++calls;
      throw std::runtime_error("refused");
      co_return;
    };
    const auto start = steady_clock::now();
    const retry_options slowly{.delay = 10s};
    const retry_options never{.when = [](const std::exception& /*error*/) { return false; }};
    expect_eq((co_await ending_of(timeout(4s, retry(slowly, refused)))).what, "refused");
    expect_eq((co_await ending_of(retry(never, refused))).what, "refused");
    expect((co_await ending_of(retry(slowly, [&] { throw std::logic_error(std::to_string(++calls)); }))).misuse);
    expect(calls == 3 && steady_clock::now() == start);
    co_await race(retry(slowly, refused), sleep(1s));
    expect_eq(calls, 4);
    const result<> last = co_await retry(slowly, [&] { return as_result(timeout(++calls * 1s, sleep(24h))); });
    expect(last.error() == std::errc::timed_out && calls == 7);
  });
  checked([] {
    const auto refusal = [](const retry_options& bad) {
      return ending_of_call([&] { return retry(bad, [] {}); }).what;
    };
    expect_contains(refusal({.attempts = 0}), "`attempts`");
    expect_contains(refusal({.delay = -1s}), "`delay`");
    expect_contains(refusal({.multiplier = 0.5}), "`multiplier`");
    expect_contains(refusal({.max_delay = -1s}), "`max_delay`");
  });
}

}  // namespace
}  // namespace plait::test
