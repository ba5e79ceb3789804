#include <plait/sync.hpp>

#include <stdexcept>
#include <thread>

#include "support/runner.hpp"

using namespace plait;
using namespace plait::test;
using namespace std::chrono_literals;

namespace other {
namespace {

/// Resumes whatever awaits it on a new thread, once `gate` is set.
struct on_new_thread {
  std::jthread& thread;
  const event& gate;

  bool await_ready() const noexcept { return false; }
  void await_suspend(std::coroutine_handle<> coroutine) const {
    // The awaiting task may destroy `thread` as soon as it is resumed.
    auto stored = std::make_shared<event>();
    thread = std::jthread([coroutine, stored, &opened = gate] {
      stored->blocking_wait();
      opened.blocking_wait();
      coroutine.resume();
    });
    stored->set();
  }
  std::thread::id await_resume() const noexcept { return std::this_thread::get_id(); }
};

/// Resumes by symmetric transfer, and gives an rvalue reference into itself.
struct boxed {
  std::unique_ptr<int> value;

  bool await_ready() const noexcept { return false; }
  std::coroutine_handle<> await_suspend(std::coroutine_handle<> coroutine) const noexcept { return coroutine; }
  std::unique_ptr<int>&& await_resume() {
    if (*value < 0) throw std::runtime_error("negative");
    return std::move(value);
  }
};

struct by_member {
  int value;
  boxed operator co_await() const { return {std::make_unique<int>(value)}; }
};

struct by_function {
  int value;
};
boxed operator co_await(by_function given) { return {std::make_unique<int>(given.value)}; }

struct immovable : std::suspend_never {
  immovable() = default;
  immovable(immovable&&) = delete;
  int& await_resume() noexcept { return value; }
  int value = 0;
};

}  // namespace
}  // namespace other

TEST_CASE("a task comes back to its own runtime from an awaitable that resumes elsewhere") {
  on_each_size([]() -> task<> {
    event open;
    open.set();
    for (int round = 0; round < 100; ++round) {
      std::jthread thread;
      const std::thread::id resumed_on = co_await other::on_new_thread{thread, open};
      expect(resumed_on == thread.get_id());
      expect_eq(co_await spawn([] { return 1; }), 1);  // throws outside a runtime
    }
  });
}

TEST_CASE("every form of awaitable gives its value or its exception") {
  on_each_size([]() -> task<> {
    expect_eq(*co_await other::by_member{1}, 1);
    expect_eq(*co_await other::by_function{2}, 2);
    other::immovable fixed;
    expect(&co_await fixed == &fixed.value);
    co_await std::suspend_never();
    expect_eq((co_await ending_of(other::by_member{-1})).what, "negative");
  });
}

TEST_CASE("a foreign awaitable is work") {
  on_each_size([]() -> task<> {
    expect_eq(*co_await spawn(other::by_member{1}), 1);
    expect_eq(*co_await spawn([](int n) { return other::by_function{n}; }, 2), 2);
    expect_eq(*co_await timeout(1h, other::by_member{3}), 3);
    expect_eq(**co_await as_result(other::by_member{4}), 4);
    const auto [a, b] = co_await when_all(other::by_member{5}, other::by_function{6});
    expect_eq(*a + *b, 11);
    expect_eq((co_await race(sleep(1h), other::by_member{7})).index(), 1);
  });
}

TEST_CASE("a foreign await that has begun is seen to its end, and a cancelled task begins none") {
  on_each_size([]() -> task<> {
    std::jthread thread;
    event begun;
    event gate;
    struct announcing : other::on_new_thread {
      event& begun;
      void await_suspend(std::coroutine_handle<> coroutine) const {
        begun.set();
        on_new_thread::await_suspend(coroutine);
      }
    };
    auto waiter = spawn([&]() -> task<bool> {
      co_await announcing{{thread, gate}, begun};
      co_return (co_await ending_of(other::by_member{1})).cancelled;
    });
    co_await begun.wait();
    waiter.cancel();
    co_await yield();
    expect(!waiter.done());
    gate.set();
    expect(co_await waiter);
  });
}

TEST_CASE("a loop of foreign awaits that are ready lets other tasks run") {
  on_runtime({.procs = 1, .preemption = false}, []() -> task<> {
    const auto bystander = spawn([] {});
    while (!bystander.done()) co_await std::suspend_never();
  });
}
