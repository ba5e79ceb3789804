// Scopes: no child outlives one, and no error is lost.
#include <numeric>
#include <optional>
#include <vector>

#include "common.hpp"

namespace plait::test {
namespace {

task<> fail_when_cancelled(const char* text) {
  co_await become_cancelled();
  throw std::runtime_error(text);
}

TEST_CASE("a scope gives its body's result once every child has ended") {
  on_each_size([]() -> task<> {
    std::vector<int> written(1000);
    const int value = co_await scope([&](task_group& group) -> task<int> {
      for (int& place : written) group.spawn([&]() -> task<> { place = co_await give_later(1); });
      co_return 7;
    });
    expect_eq(value, 7);
    expect_eq(std::accumulate(written.begin(), written.end(), 0), 1000);
    expect_eq(co_await scope([](task_group&) { return 8; }), 8);
  });
}

TEST_CASE("children and plain threads add children to a scope") {
  on_each_size([]() -> task<> {
    counter ran{0};
    co_await scope([&](task_group& group) -> task<> {
      const auto add = [&group, &ran] {
        for (int i = 0; i < 100; ++i) group.spawn([&ran] { ++ran; });
      };
      group.spawn(add);
      co_await blocking([&] { std::thread(add).join(); });
    });
    expect_eq(ran.load(), 200);
  });
}

TEST_CASE("a child's exception cancels the body and the other children, and is rethrown") {
  on_each_size([]() -> task<> {
    counter unwound{0};
    const ending end = co_await ending_of(scope([&](task_group& group) {
      for (int i = 0; i < 10; ++i) group.spawn(wait_until_cancelled(unwound));
      group.spawn(throw_text("child"));
      return wait_until_cancelled(unwound);
    }));
    expect_eq(end.what, "child");
    expect_eq(unwound.load(), 11);
    expect(!this_task::is_cancelled());
  });
}

TEST_CASE("the body's exception cancels the children, and is rethrown once they have ended") {
  on_each_size([]() -> task<> {
    counter unwound{0};
    const ending end = co_await ending_of(scope([&](task_group& group) {
      group.spawn(wait_until_cancelled(unwound));
      throw std::runtime_error("body");
    }));
    expect_eq(end.what, "body");
    expect_eq(unwound.load(), 1);
  });
}

TEST_CASE("a scope throws the first exception and logs the later ones") {
  on_each_size([]() -> task<> {
    const log_capture log;
    const ending end = co_await ending_of(scope([](task_group& group) {
      group.spawn(fail_when_cancelled("second"));
      group.spawn(fail_when_cancelled("third"));
      group.spawn(throw_text("first"));
    }));
    expect_eq(end.what, "first");
    expect_eq(log.count(), 2);
    expect_eq(log.count("second"), 1);
    expect_eq(log.count("third"), 1);
  });
}

TEST_CASE("cancelling a group ends its children, present and future, spares the body, and is no error") {
  on_each_size([]() -> task<> {
    counter unwound{0};
    const int value = co_await scope([&](task_group& group) -> task<int> {
      group.spawn(wait_until_cancelled(unwound));
      co_await yield();
      group.cancel();
      group.spawn(wait_until_cancelled(unwound));
      co_return co_await give_later(1);
    });
    expect_eq(value, 1);
    expect_eq(unwound.load(), 2);
  });
}

TEST_CASE("a failure reaches every child of a crowded scope, while others end and two tasks add more") {
  on_each_size([]() -> task<> {
    const int each = scaled(3000);
    counter unwound{0};
    const ending end = co_await ending_of(scope([&](task_group& group) {
      const auto add = [&](bool failing) {
        for (int i = 0; i < each; ++i) {
          group.spawn(wait_until_cancelled(unwound));
          group.spawn(give(i));
          if (failing && i == each / 2) group.spawn(throw_text("child"));
        }
      };
      group.spawn(add, true);
      group.spawn(add, false);
    }));
    expect_eq(end.what, "child");
    expect_eq(unwound.load(), 2 * each);
  });
}

TEST_CASE("a cancelled scope is interrupted if one child among a crowd is") {
  on_each_size([](runtime& rt) {
    flag all_spawned{false};
    auto parent = rt.spawn(scope([&](task_group& group) {
      group.spawn(sleep_for_ever());
      for (int i = 0; i < 1000; ++i) group.spawn(give(i));
      all_spawned = true;
    }));
    REQUIRE(eventually([&] { return all_spawned.load(); }));
    parent.cancel();
    CHECK(ending_of_call([&] { parent.get(); }).code == std::errc::operation_canceled);
  });
}

TEST_CASE("a cancelled scope still waits for its children") {
  on_each_size([]() -> task<> {
    counter unwound{0};
    co_await in_cancelled_task([&]() -> task<> {
      const ending end = co_await ending_of(scope([&](task_group& group) {
        group.spawn(finally(sleep_for_ever(), [&]() -> task<> {
          co_await sleep(2ms);
          ++unwound;
        }));
        return wait_until_cancelled(unwound);
      }));
      expect(end.cancelled);
      expect_eq(unwound.load(), 2);
    });
  });
}

TEST_CASE("an exception thrown while a scope is being cancelled is not hidden by it") {
  on_each_size([]() -> task<> {
    auto handle = spawn(scope([](task_group& group) { group.spawn(fail_when_cancelled("on the way out")); }));
    handle.cancel();
    expect_eq((co_await ending_of(handle)).what, "on the way out");
  });
}

TEST_CASE("a child added while its group is being cancelled is cancelled too") {
  on_each_size([]() -> task<> {
    for (race_rounds rounds(2000); rounds.next();) {
      counter unwound{0};
      co_await scope([&](task_group& group) {
        group.spawn([&group] { group.cancel(); });
        for (int i = 0; i < 10; ++i) {
          spin_for(rounds.gap(3us));
          group.spawn(wait_until_cancelled(unwound));
        }
      });
      expect_eq(unwound.load(), 10);
    }
  });
}

TEST_CASE("the children may all end while a thread is still cancelling their group") {
  on_each_size([]() -> task<> {
    constexpr int count = 200;
    event go;
    wait_group started(count);
    counter ended{0};
    std::optional<std::stop_callback<std::function<void()>>> hold_up;
    std::jthread canceller;
    const auto let_all_end = [&] {
      go.set();
      expect(eventually([&] { return ended == count; }));
      std::this_thread::sleep_for(5ms);
    };
    co_await scope([&](task_group& group) -> task<> {
      for (int i = 0; i < count; ++i) {
        group.spawn([&, i]() -> task<> {
          const tally_on_exit tally(ended);
          if (i == 0) hold_up.emplace(this_task::stop_token(), let_all_end);
          started.done();
          co_await shield(go.wait());
        });
      }
      co_await started.wait();
      canceller = std::jthread([&group] { group.cancel(); });
    });
    expect_eq(ended.load(), count);
  });
}

TEST_CASE("a scope with a limit runs that many children at once, and no more") {
  on_each_size([]() -> task<> {
    occupancy running;
    wait_group first_three(3);
    counter started{0};
    co_await scope(3, [&](task_group& group) {
      for (int i = 0; i < 100; ++i) {
        group.spawn([&]() -> task<> {
          running.enter();
          if (++started <= 3) first_three.done();
          co_await first_three.wait();
          co_await sleep(20us);
          running.leave();
        });
      }
    });
    expect_eq(running.most(), 3);
    expect_eq(started.load(), 100);
  });
}

TEST_CASE("children that wait their turn start in the order of their spawning") {
  on_each_size([]() -> task<> {
    int next = 0;
    co_await scope(1, [&](task_group& group) {
      for (int i = 0; i < 500; ++i) group.spawn([&next, i] { expect_eq(next++, i); });
    });
    expect_eq(next, 500);
  });
}

TEST_CASE("children that wait their turn run to their first wait when the scope fails") {
  on_each_size([]() -> task<> {
    counter unwound{0};
    const ending end = co_await ending_of(scope(2, [&](task_group& group) {
      for (int i = 0; i < 20; ++i) group.spawn(wait_until_cancelled(unwound));
      throw std::runtime_error("body");
    }));
    expect_eq(end.what, "body");
    expect_eq(unwound.load(), 20);
  });
}

TEST_CASE("vacancy keeps a producer from running ahead of the limit") {
  on_each_size([]() -> task<> {
    occupancy unfinished;
    co_await scope(4, [&](task_group& group) -> task<> {
      for (int i = 0; i < 200; ++i) {
        co_await group.vacancy();
        unfinished.enter();
        group.spawn([&unfinished]() -> task<> {
          co_await yield();
          unfinished.leave();
        });
      }
    });
    expect_at_most(unfinished.most(), 4);
    expect_eq(unfinished.inside(), 0);
  });
}

TEST_CASE("a scope refuses a limit that is not positive") {
  for (const int limit : {0, -1}) {
    const ending end = ending_of_call([&] { return scope(limit, [](task_group&) {}); });
    CHECK(end.code == std::errc::invalid_argument);
    CHECK_THAT(end.what, Catch::Matchers::ContainsSubstring("limit"));
  }
}

}  // namespace
}  // namespace plait::test
