#include <plait/io/buffered_reader.hpp>
#include <plait/io/memory_stream.hpp>
#include <plait/sync.hpp>
#include <plait/testing.hpp>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "support/log_capture.hpp"
#include "support/process.hpp"
#include "support/runner.hpp"

namespace plait::test {
namespace {

using namespace std::chrono_literals;
using testing::simulate;

/// The order in which three senders and a select get their turns.
task<std::string> interleaving() {
  std::array letters{channel<char>(1), channel<char>(1)};
  const auto send = [&](std::size_t which, char letter) -> task<> {
    for (int i = 0; i < 8; ++i) co_await letters[which].send(letter);
  };
  std::string order;
  const auto receive = [&]() -> task<> {
    while (order.size() < 24) {
      const auto got = co_await select(letters[0].recv(), letters[1].recv());
      order += std::visit([](const std::optional<char>& letter) { return letter.value_or('?'); }, got);
    }
  };
  co_await when_all(send(0, 'a'), send(0, 'b'), send(1, 'c'), receive());
  co_return order;
}

TEST_CASE("virtual time jumps to each deadline exactly") {
  const auto elapsed = simulate({.seed = 1}, []() -> task<steady_clock::duration> {
    const auto start = steady_clock::now();
    expect(!co_await as_result(timeout(1h, sleep(2h))));
    ticker daily(24h);
    for (int day = 0; day < 365; ++day) co_await daily.tick();
    co_await when_all(sleep(1ns), sleep(3ns));
    co_return steady_clock::now() - start;
  });
  CHECK(elapsed == 1h + 365 * 24h + 3ns);
}

TEST_CASE("a seed replays its schedule, and other seeds give others") {
  std::set<std::string> orders;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const std::string order = simulate({.seed = seed}, interleaving);
    CHECK(simulate({.seed = seed}, interleaving) == order);
    orders.insert(order);
  }
  CHECK(orders.size() > 10);
}

TEST_CASE("a seed that nobody chose is logged, and PLAIT_SEED brings it back") {
  const log_capture log;
  testing::simulated_runtime first;
  const std::string seed = std::to_string(first.seed());
  CHECK(log.count("PLAIT_SEED=" + seed) == 1);
  {
    const scoped_variable replay("PLAIT_SEED", seed.c_str());
    CHECK(simulate(interleaving) == first.block_on(interleaving));
  }
  const scoped_variable wrong("PLAIT_SEED", "soon");
  CHECK_THROWS_WITH(simulate(interleaving), Catch::Matchers::ContainsSubstring("PLAIT_SEED"));
}

TEST_CASE("a task that yields until a timer fires does not stop virtual time") {
  CHECK(simulate({.seed = 1, .shuffle = false}, []() -> task<int> {
          auto sleeper = spawn(sleep(2ms));
          while (!sleeper.done()) co_await yield();
          co_return co_await spawn([] { return spawn([]() -> task<int> { co_return 5; }).get(); });
        }) == 5);
}

/// Gives out a number for each line, from a count that all connections share. Hangs up after an hour of silence.
task<> serve_tickets(memory_stream client, int& issued) {
  buffered_reader reader(client);
  for (;;) {
    const auto line = co_await as_result(timeout(1h, reader.read_line()));
    if (!line) co_await client.write_all("too slow\n");
    const std::optional<std::string> name = line.value_or(std::nullopt);
    if (!name) co_return;
    co_await client.write_all(*name + std::to_string(issued++) + '\n');
  }
}

/// Asks three times, and then waits to be thrown out.
task<> ask_for_tickets(memory_stream server, std::string name, std::vector<std::string>& transcript) {
  buffered_reader reader(server);
  for (int i = 0; i < 3; ++i) {
    co_await sleep(59min);
    co_await server.write_all(name + '\n');
    const std::optional<std::string> ticket = co_await reader.read_line();
    transcript.push_back(ticket.value_or("none"));
    expect(transcript.back().starts_with(name));
  }
  const auto last_request = steady_clock::now();
  expect(co_await reader.read_line() == "too slow");
  expect(steady_clock::now() - last_request == 1h);
  expect(!co_await reader.read_line());
}

task<std::vector<std::string>> ticket_office() {
  int issued = 0;
  std::vector<std::string> transcript;
  co_await scope([&](task_group& group) {
    for (const char* name : {"a", "b", "c"}) {
      auto [near, far] = memory_stream::pair(1);
      group.spawn(serve_tickets(std::move(far), issued));
      group.spawn(ask_for_tickets(std::move(near), name, transcript));
    }
  });
  co_return transcript;
}

TEST_CASE("a server and its clients run over in-memory streams, time out after an hour, and replay from a seed") {
  checked([] {
    std::set<std::vector<std::string>> transcripts;
    for (std::uint64_t seed = 0; seed < 20; ++seed) {
      const std::vector<std::string> transcript = simulate({.seed = seed}, ticket_office);
      CHECK(simulate({.seed = seed}, ticket_office) == transcript);
      std::string numbers;
      for (const std::string& ticket : transcript) numbers += ticket.substr(1);
      CHECK(std::ranges::is_permutation(numbers, std::string("012345678")));
      transcripts.insert(transcript);
    }
    CHECK(transcripts.size() > 10);
  });
}

/// A random tree of combinators over sleeps, and a model of when it ends.
struct timed_tree {
  enum class kind : std::uint8_t { sleep, select, sequence, all, race, scope, spawn, timeout, cancel, shield, count };

  // Every span has a bit of its own, so that no two events fall in one instant and the model has one answer.
  timed_tree(std::mt19937& random, int depth, int& bits_used)
      : what(depth == 0 ? static_cast<kind>(random() % 2) : static_cast<kind>(random() % std::size_t(kind::count))),
        span(std::int64_t(random() % 8) << 40 | std::int64_t{1} << bits_used++) {
    for (int i = 0; i < 2 && what > kind::select; ++i) parts.emplace_back(random, depth - 1, bits_used);
  }

  /// When it ends, if it starts at `start` and its task is cancelled at `cancel`.
  std::int64_t end(std::int64_t start, std::int64_t cancel) const {
    const auto first = [&](std::int64_t at) { return parts[0].end(start, at); };
    const auto second = [&](std::int64_t at) { return parts[1].end(start, at); };
    switch (what) {
      case kind::sequence:
        return parts[1].end(first(cancel), cancel);
      case kind::all:
      case kind::scope:
        return std::max(first(cancel), second(cancel));
      case kind::race: {
        const std::int64_t decided = std::min({cancel, first(cancel), second(cancel)});
        return std::max(first(decided), second(decided));
      }
      case kind::spawn:
        return std::max(start, std::min(cancel, first(INT64_MAX)));
      case kind::timeout:
      case kind::cancel:
        return first(std::min(cancel, start + span));
      case kind::shield:
        return first(INT64_MAX);
      default:
        return std::max(start, std::min(cancel, start + span));
    }
  }

  /// It ends by returning, even when cancelled, so that a sequence goes on.
  task<> run() const {
    try {
      co_await body();
    } catch (const cancelled&) {
      expect(this_task::is_cancelled());
    }
  }

  task<> body() const {
    const std::chrono::nanoseconds wait(span);
    const channel<int> silent(0);
    switch (what) {
      case kind::select:
        expect_eq((co_await select(silent.recv(), sleep(wait))).index(), 1);
        break;
      case kind::sequence:
        co_await parts[0].run();
        co_await parts[1].run();
        break;
      case kind::all:
        co_await when_all(parts[0].run(), parts[1].run());
        break;
      case kind::race:
        co_await race(parts[0].run(), parts[1].run());
        break;
      case kind::scope:
        co_await scope([&](task_group& group) {
          group.spawn(parts[0].run());
          return parts[1].run();
        });
        break;
      case kind::spawn:
        co_await spawn(parts[0].run());
        break;
      case kind::timeout:
        co_await timeout(wait, parts[0].run());
        break;
      case kind::cancel:
        co_await scope([&](task_group& group) {
          group.spawn(finally(parts[0].run(), [&] { group.cancel(); }));
          group.spawn(finally(sleep(wait), [&] { group.cancel(); }));
        });
        break;
      case kind::shield:
        co_await shield(parts[0].run());
        break;
      default:
        co_await sleep(wait);
    }
  }

  kind what;
  std::int64_t span;
  std::vector<timed_tree> parts;
};

TEST_CASE("random trees of spawn, select, time-out and cancel end when a simple model says") {
  checked([] {
    for (std::uint32_t seed = 0; seed < 400; ++seed) {
      CAPTURE(seed);
      std::mt19937 random(seed);
      int bits_used = 0;
      const timed_tree tree(random, 4, bits_used);
      const auto took = simulate({.seed = seed}, [&]() -> task<std::int64_t> {
        const auto start = steady_clock::now();
        co_await tree.run();
        co_return (steady_clock::now() - start).count();
      });
      REQUIRE(took == tree.end(0, INT64_MAX));
    }
  });
}

}  // namespace
}  // namespace plait::test
