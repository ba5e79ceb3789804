#include <plait/sync.hpp>

#include <spdlog/logger.h>
#include <spdlog/sinks/ostream_sink.h>

#include <sstream>

#include "support/runner.hpp"

using namespace plait;
using namespace plait::test;
using namespace std::chrono_literals;

namespace {

const task_local<std::string> request_id;
const task_local<std::shared_ptr<int>> session;

std::string present_id() { return request_id.value_or("none"); }

task<std::string> id_after_a_wait() {
  co_await yield();
  co_return present_id();
}

}  // namespace

TEST_CASE("a task-local value reaches children of every kind") {
  on_each_size([]() -> task<> {
    co_await request_id.with("r1", []() -> task<> {
      expect_eq(co_await spawn(id_after_a_wait()), "r1");
      expect_eq(co_await spawn(present_id), "r1");
      expect_eq(co_await timeout(1h, shield(id_after_a_wait())), "r1");
      expect_eq(co_await blocking(present_id), "r1");
      const auto [a, b] = co_await when_all(id_after_a_wait(), id_after_a_wait());
      expect_eq(a + b, "r1r1");
      co_await parallel_for(0, 100, [](int) { expect_eq(present_id(), "r1"); });
      co_await scope([](task_group& group) -> task<> {
        group.spawn([] { expect_eq(present_id(), "r1"); });
        co_await request_id.with("r2", [&] { group.spawn([] { expect_eq(present_id(), "r2"); }); });
      });
    });
    expect(request_id.get() == nullptr);
  });
  CHECK(request_id.get() == nullptr);
}

TEST_CASE("an inner value hides only its own name, and only from its own work") {
  on_each_size([]() -> task<> {
    co_await request_id.with("outer", []() -> task<> {
      const auto [a, b, c] = co_await when_all(request_id.with("inner", id_after_a_wait()), id_after_a_wait(),
                                               session.with(nullptr, id_after_a_wait()));
      expect_eq(a + ' ' + b + ' ' + c, "inner outer outer");
    });
  });
}

TEST_CASE("the outer value comes back after a failure, and after the task has taken a name") {
  on_each_size([]() -> task<> {
    co_await request_id.with("outer", []() -> task<> {
      const auto fail = []() -> task<> {
        this_task::set_name("named inside");
        expect_eq(co_await id_after_a_wait(), "inner");
        throw std::runtime_error("failed");
      };
      expect_eq((co_await ending_of(request_id.with("inner", fail))).what, "failed");
      expect_eq(present_id(), "outer");
    });
    expect_eq(present_id() + ", " + this_task::name(), "none, named inside");
  });
}

TEST_CASE("tasks that share a value have their own names and stop tokens") {
  on_each_size([]() -> task<> {
    co_await request_id.with("r1", []() -> task<> {
      std::stop_token childs;
      auto child = spawn([&]() -> task<> {
        this_task::set_name("child");
        childs = this_task::stop_token();
        expect_eq(co_await shield(spawn(present_id)), "r1");
        co_await sleep(1h);
      });
      child.cancel();
      expect((co_await ending_of(child)).code == std::errc::operation_canceled);
      expect(childs.stop_requested());
      expect(!this_task::stop_token().stop_requested());
      expect_eq(this_task::name(), "");
    });
  });
}

TEST_CASE("a task-local value lives as long as the last task that has it") {
  on_each_size([](runtime& rt) {
    event go;
    auto value = std::make_shared<int>(7);
    const std::weak_ptr<int> watched = value;
    rt.block_on(session.with(std::move(value), [&] {
      spawn([&]() -> task<> {
        co_await go.wait();
        expect_eq(**session.get(), 7);
        co_await when_all([] {}, [] {});  // makes a spare child, and mostly drops it unstarted
      });
    }));
    CHECK(!watched.expired());
    go.set();
    rt.wait_idle();
    CHECK(watched.expired());
  });
}

TEST_CASE("a log pattern prints a task-local value as text") {
  std::ostringstream lines;
  spdlog::logger logger("test", std::make_shared<spdlog::sinks::ostream_sink_mt>(lines));
  set_log_pattern(logger, "[%*] %v", {{'*', request_id}});
  const auto say = [&] { logger.log(spdlog::level::info, spdlog::string_view_t("hello")); };
  run(request_id.with("r1\n%v", say));
  say();
  CHECK(lines.str() == "[r1\\x0a%v] hello\n[-] hello\n");
}
