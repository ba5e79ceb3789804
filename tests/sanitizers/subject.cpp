// The programs of test_reports.py: subject SCENE. Those with a fault have it on purpose.
#include <array>
#include <atomic>
#include <cstdlib>
#include <map>
#include <plait/io.hpp>
#include <plait/sync.hpp>
#include <string>
#include <vector>

namespace {

using namespace std::chrono_literals;
using plait::spawn;
using plait::task;

int shared = 0;
int* escaped = nullptr;

void require(bool holds) {
  if (!holds) std::abort();
}

task<> lend_local() {
  int local = 0;
  escaped = &local;
  co_await plait::yield();
}

task<> dead_frame() {
  co_await lend_local();
  shared = *escaped;
}

/// Later tasks of the same size would take the dead one's place at once, and so hide the fault.
task<> dead_capture() {
  for (int i = 0; i < 100; ++i) {
    co_await spawn([i]() mutable { escaped = i == 0 ? &i : escaped; });
  }
  shared = *escaped;
}

/// The readers are woken together, so that their calls go through a ring where there is one.
task<> read_into_freed() {
  auto ends = plait::unix_stream::pair();
  auto room = std::make_unique<std::array<char, 2>>();
  std::array<char, 2> other{};
  auto reading = spawn(plait::when_all(ends.first.read(*room), ends.second.read(other)));
  co_await plait::sleep(1ms);
  room.reset();
  co_await plait::when_all(ends.first.write("a"), ends.second.write("b"));
  co_await reading;
}

/// The last pointer to it lies in the record of a task that has gone.
task<> leak() {
  static_cast<void>(co_await spawn([] { return std::make_unique<std::array<char, 64>>().release(); }));
}

/// Relaxed, so that meeting orders nothing.
void meet(std::atomic<int>& arrived) {
  arrived.fetch_add(1, std::memory_order_relaxed);
  while (arrived.load(std::memory_order_relaxed) < 2) {
  }
}

task<> race() {
  std::atomic<int> arrived{0};
  const auto add = [&] {
    meet(arrived);
    for (int i = 0; i < 1000; ++i) ++shared;
  };
  co_await plait::when_all(add, add);
}

/// Only the scheduler runs between the accesses. It goes on until it is reported, or for far longer than that takes.
task<> race_between_awaits() {
  const auto add = []() -> task<> {
    for (const auto end = plait::steady_clock::now() + 30s; plait::steady_clock::now() < end;) {
      ++shared;
      co_await plait::sleep(50us);
    }
  };
  co_await plait::when_all(add, add);
}

/// Two tasks take turns at a number, and only the socket tells whose turn it is.
task<> take_turns(plait::unix_stream peer, int& number, bool first) {
  std::array<char, 2> token{};
  if (first) co_await peer.write_all("x");
  for (int turn = 0; turn < 100; ++turn) {
    require(co_await peer.read(token) == 1);
    ++number;
    if (!first || turn < 99) co_await peer.write_all("x");
  }
}

task<> fail(std::string text) {
  co_await plait::yield();
  throw std::runtime_error(text);
}

/// Plain data passes between tasks in each way that orders them.
task<> hand_overs() {
  constexpr int crowd = 8;
  constexpr int rounds = 100;
  plait::mutex lock;
  const plait::channel<std::unique_ptr<int>> boxes(1);
  std::array<int, crowd> numbers{};
  const auto work = [&]() -> task<> {
    for (int i = 0; i < rounds; ++i) {
      co_await boxes.send(std::make_unique<int>(1));
      int own = *(co_await boxes.recv()).value_or(nullptr);
      co_await spawn([&] { ++own; });
      co_await plait::blocking([&] { ++own; });
      try {
        co_await spawn(fail("a text that is too long to be kept in place"));
      } catch (const std::runtime_error& error) {
        require(*error.what() == 'a');
      }
      const auto held = co_await lock.lock();
      shared += own;
    }
  };
  co_await plait::scope([&](plait::task_group& group) {
    for (int& number : numbers) {
      auto [near, far] = plait::unix_stream::pair();
      group.spawn(take_turns(std::move(near), number, true));
      group.spawn(take_turns(std::move(far), number, false));
      group.spawn(work);
    }
  });
  require(shared == 3 * crowd * rounds && numbers.back() == 200);
}

/// Only plait's own memory leads to these frames, captures and results, and none of them has leaked.
task<> exit_while_running() {
  plait::event started;
  auto finished = spawn([] { return std::vector<int>(100); });
  spawn([&started, captured = std::vector<int>(100)]() -> task<> {
    const std::vector<int> local(100);
    started.set();
    co_await plait::sleep(1h);
  });
  co_await started.wait();
  while (!finished.done()) co_await plait::yield();
  std::exit(0);  // NOLINT(concurrency-mt-unsafe)
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  const std::map<std::string, task<> (*)()> scenes{{"dead-frame", dead_frame},
                                                   {"dead-capture", dead_capture},
                                                   {"read-into-freed", read_into_freed},
                                                   {"leak", leak},
                                                   {"race", race},
                                                   {"race-between-awaits", race_between_awaits},
                                                   {"hand-overs", hand_overs},
                                                   {"exit-while-running", exit_while_running}};
  plait::run(scenes.at(argc == 2 ? argv[1] : "")());
}
