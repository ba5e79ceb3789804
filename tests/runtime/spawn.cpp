// Spawning and joining.
#include <memory>
#include <string>
#include <vector>

#include "common.hpp"

namespace plait::test {
namespace {

task<int> count_by_spawning(int depth) {
  if (depth == 0) co_return 1;
  auto left = spawn(count_by_spawning(depth - 1));
  auto right = spawn(count_by_spawning, depth - 1);
  const int first = co_await left;
  co_return first + co_await right;
}

TEST_CASE("spawn takes a task, an operation, a coroutine function or a plain one") {
  on_each_size([]() -> task<> {
    expect_eq(co_await spawn(give(1)), 1);
    expect_eq(co_await spawn(give_later, 2), 2);
    expect_eq(co_await spawn([] { return 3; }), 3);
    expect_eq(co_await spawn(&std::string::size, std::string("four")), 4);
    expect_eq(co_await spawn([](auto... parts) { return (parts + ...); }, 1, 2, 3, 4, 5, 6, 7, 8), 36);
    co_await spawn(sleep(1us));
  });
}

TEST_CASE("a tree of tasks that spawn and join each other adds up") {
  on_each_size([](runtime& rt) { CHECK(rt.block_on(count_by_spawning(11)) == 2048); });
}

TEST_CASE("spawn owns the callable and copies of its arguments until the task ends") {
  on_each_size([]() -> task<> {
    event go;
    const auto token = std::make_shared<int>(1);
    std::string text(100, 'a');
    auto handle = spawn(
        [token, &go](const std::string& copy, std::unique_ptr<int> moved) -> task<std::string> {
          co_await go.wait();
          co_return copy + std::to_string(*token + *moved);
        },
        text, std::make_unique<int>(2));
    text.assign(200, 'b');
    co_await yield();
    expect_eq(token.use_count(), 2);
    go.set();
    expect_eq(co_await handle, std::string(100, 'a') + "3");
    expect_eq(token.use_count(), 1);
  });
}

struct greeter {
  task<std::string> greet(const std::string& name) const {
    co_await yield();
    co_return prefix + name;
  }
  std::string prefix = "hello ";
};

TEST_CASE("a temporary that is made from an argument lasts as long as the coroutine") {
  on_runtime({}, []() -> task<> {
    const char* name = "a name that is too long to fit in a string object";
    const std::string expected = std::string("hello ") + name;
    const greeter host;
    const auto greet = [&](const std::string& whom) { return host.greet(whom); };
    expect_eq(co_await spawn(greet, name), expected);
    expect_eq(co_await strand().spawn(greet, name), expected);
    expect_eq(co_await spawn(&greeter::greet, host, name), expected);
    expect_eq(co_await spawn(&greeter::greet, &host, name), expected);
    expect_eq(co_await spawn(&greeter::greet, std::cref(host), name), expected);
  });
}

TEST_CASE("an argument whose copy throws makes spawn throw, and starts nothing") {
  struct uncopyable {
    uncopyable() = default;
    uncopyable(const uncopyable& /*other*/) { throw std::runtime_error("no copy"); }
  };
  on_each_size([](runtime& rt) {
    const uncopyable argument;
    CHECK_THROWS_WITH(rt.spawn([](const uncopyable&) { fail("it started"); }, argument), "no copy");
    rt.wait_idle();
  });
}

TEST_CASE("a join throws what the task threw, whether it ended before or after") {
  on_each_size([]() -> task<> {
    auto early = spawn(throw_text("early"));
    while (!early.done()) co_await yield();
    expect_eq((co_await ending_of(early)).what, "early");

    auto late = spawn([]() -> task<> {
      co_await sleep(1ms);
      co_await throw_text("late");
    });
    expect_eq((co_await ending_of(late)).what, "late");
  });
}

TEST_CASE("done tells whether the task has ended") {
  on_each_size([](runtime& rt) {
    event go;
    auto handle = rt.spawn(go.wait());
    CHECK(!handle.done());
    go.set();
    handle.get();
    CHECK(handle.done());
  });
}

TEST_CASE("dropping a handle detaches the task, whose result is destroyed") {
  on_each_size([](runtime& rt) {
    event go;
    const auto token = std::make_shared<int>(0);
    rt.spawn([&]() -> task<std::shared_ptr<int>> {
      co_await go.wait();
      ++*token;
      co_return token;
    });
    go.set();
    rt.wait_idle();
    CHECK(*token == 1);
    CHECK(eventually([&] { return token.use_count() == 1; }));
  });
}

TEST_CASE("a handle that is empty or used up gives an error that names the cause") {
  on_each_size([]() -> task<> {
    join_handle<int> source = spawn(give(1));
    join_handle<int> target = std::move(source);
    // NOLINTBEGIN(bugprone-use-after-move)
    expect_contains((co_await ending_of(source)).what, "moved from");
    expect_contains(ending_of_call([&] { return source.get(); }).what, "moved from");
    source.cancel();
    expect(!source.done());
    // NOLINTEND(bugprone-use-after-move)
    expect_eq(co_await target, 1);
    expect_contains((co_await ending_of(target)).what, "already been taken");
  });
}

TEST_CASE("a second joiner gets an error, and the first the result") {
  on_runtime({.procs = 1, .preemption = false}, []() -> task<> {
    event go;
    event joining;
    auto handle = spawn(go.wait());
    auto first = spawn([&]() -> task<> {
      joining.set();
      co_await handle;
    });
    co_await joining.wait();
    co_await sleep(1ms);
    expect(!(co_await ending_of(handle)).returned);
    go.set();
    co_await first;
  });
}

TEST_CASE("outside a task, what needs one says so, and the rest does nothing") {
  const ending spawned = ending_of_call([] { return spawn(give(1)); });
  CHECK(spawned.misuse);
  CHECK_THAT(spawned.what, Catch::Matchers::ContainsSubstring("spawn"));
  CHECK_THROWS_AS(this_task::set_name("nobody"), std::logic_error);
  CHECK(this_task::name().empty());
  CHECK(!this_task::is_cancelled());
  CHECK(!this_task::stop_token().stop_requested());
  const blocking_region region;
}

TEST_CASE("a name follows its task, and passes to a scope's children only") {
  on_each_size([]() -> task<> {
    expect_eq(this_task::name(), "");
    this_task::set_name("indexer");
    co_await sleep(100us);
    expect_eq(this_task::name(), "indexer");
    expect_eq(co_await spawn(this_task::name), "");
    co_await scope([](task_group& group) { group.spawn([] { expect_eq(this_task::name(), "indexer"); }); });
  });
}

TEST_CASE("a task that another runtime wakes runs on its own") {
  on_each_size([](runtime& rt) {
    runtime other({.procs = 1, .max_threads = 1, .preemption = false});
    const pid_t foreign = other.block_on(::gettid);
    rt.block_on([&]() -> task<> {
      for (race_rounds rounds(200); rounds.next();) {
        expect_eq(co_await other.spawn(::gettid), foreign);
        expect(::gettid() != foreign);
      }
    });
  });
}

TEST_CASE("a task can make, use and destroy another runtime") {
  on_each_size([]() -> task<> {
    expect_eq(run({.procs = 1}, give_later(1)), 1);
    expect_eq(co_await spawn(give(2)), 2);
  });
}

}  // namespace
}  // namespace plait::test
