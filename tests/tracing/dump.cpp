// The task dump, the statistics and the stall report.
#include <csignal>
#include <numeric>
#include <plait/sync.hpp>
#include <thread>

#include "runtime/src/diagnostics/snapshot.hpp"
#include "runtime/src/diagnostics/wait_clock.hpp"
#include "support/log_capture.hpp"
#include "support/process.hpp"
#include "support/runner.hpp"

namespace plait::test {
namespace {

using namespace std::chrono_literals;

std::string here(int line) { return std::string(__FILE__) + ':' + std::to_string(line); }

std::size_t waiting(const runtime& rt, wait_reason reason) {
  return rt.stats().waiting_tasks[static_cast<std::size_t>(reason)];
}

bool dump_comes_to_have(const runtime& rt, const std::string& part) {
  return eventually([&] { return rt.dump().find(part) != std::string::npos; }) || expect_contains(rt.dump(), part);
}

constexpr int innermost_line = __LINE__ + 1;
task<> innermost(channel<int> inbox) { co_await inbox.recv(); }
constexpr int middle_line = __LINE__ + 1;
task<> middle(channel<int> inbox) { co_await timeout(1h, innermost(inbox)); }
constexpr int outermost_line = __LINE__ + 3;
task<> outermost(channel<int> inbox) {
  this_task::set_name("reader\n");
  co_await middle(inbox);
}

TEST_CASE("a task that ends while it is being dumped has its result destroyed by a worker") {
  on_runtime({.procs = 1}, [](runtime& rt) {
    event may_end;
    std::atomic<std::thread::id> destroyer;
    rt.spawn([&]() -> task<std::shared_ptr<void>> {
      co_await may_end.wait();
      co_return std::shared_ptr<void>(nullptr, [&](void* /*none*/) { destroyer = std::this_thread::get_id(); });
    });
    detail::for_each_task_tree(scheduler_of(rt), [&](detail::task_tree /*tree*/) {
      may_end.set();
      rt.wait_idle();
    });
    rt.wait_idle();
    CHECK(destroyer.load() != std::thread::id());
    CHECK(destroyer.load() != std::this_thread::get_id());
  });
}

TEST_CASE("a dump groups like tasks, and follows their awaits through a time-out") {
  on_each_size([](runtime& rt) {
    const channel<int> inbox(0);
    const int site = __LINE__ + 1;
    for (int i = 0; i < 3; ++i) rt.spawn(outermost(inbox));
    dump_comes_to_have(rt,
                       "3 tasks in all\n3 tasks \"reader\\x0a\" spawned at " + here(site) + ": waiting (channel) for ");
    const std::string dump = rt.dump();
    std::size_t at = 0;
    for (const auto& [line, function] :
         {std::pair(innermost_line, "innermost"), {middle_line, "middle"}, {outermost_line, "outermost"}}) {
      at = dump.find(function, dump.find("    " + here(line) + " in ", at));
      CHECK(at != std::string::npos);
    }
    CHECK(std::ranges::count(dump, '\n') == 5);
  });
}

/// The longest wait of each line that has one, in seconds.
std::vector<double> waits_in(const std::string& dump) {
  std::vector<double> waits;
  for (std::size_t end = dump.find(" s\n"); end != std::string::npos; end = dump.find(" s\n", end + 1))
    waits.push_back(std::stod(dump.substr(dump.rfind(' ', end - 1))));
  return waits;
}

TEST_CASE("a dump keeps a task that is stuck apart from like ones that get on, and puts it first") {
  const auto start = steady_clock::now();
  on_runtime({.procs = 1}, [start](runtime& rt) {
    const auto read_all = [](channel<int> inbox) -> task<> {
      for (;;) co_await inbox.recv();
    };
    const std::array inboxes{channel<int>(0), channel<int>(0), channel<int>(0)};
    for (const channel<int>& each : inboxes) rt.spawn(read_all, each);
    std::string dump;
    CHECK(eventually([&] {
      for (const channel<int>& healthy : std::span(inboxes).subspan(1)) rt.block_on(healthy.send(0));
      dump = rt.dump();
      return dump.starts_with("3 tasks in all\n1 task ") && dump.find("\n2 tasks ") != std::string::npos &&
             waits_in(dump).size() == 2;
    }));
    const std::vector<double> waits = waits_in(dump);
    CHECK(waits.at(0) > waits.at(1));
    CHECK(waits.at(0) >= 0.3);
    CHECK(waits.at(0) <= std::chrono::duration<double>(steady_clock::now() - start).count() + 0.2);
  });
}

TEST_CASE("a stamp keeps its time through sweeps, however long the program idles between them") {
  using detail::stamp_scale;
  const std::int64_t pause = GENERATE(1, 20'000, 1'000'000);
  constexpr std::int64_t parked = 7'654'321;
  stamp_scale scale(parked - 100);
  std::uint16_t stamp = stamp_scale::fine(parked);
  bool always_right = true;
  for (std::int64_t now = parked; now < parked + std::max<std::int64_t>(100 * pause, 70'000); now += pause) {
    if (!scale.reaches(now)) {
      stamp = scale.swept(stamp, now);
      scale = stamp_scale(stamp_scale::oldest_after_sweep(now));
    }
    const std::int64_t allowed = now - parked < stamp_scale::range / 2 ? 0 : stamp_scale::ticks_per_coarse / 2;
    always_right = always_right && std::abs(scale.time_of(stamp, now) - parked) <= allowed &&
                   scale.time_of(stamp_scale::fine(now), now) == now;
  }
  CHECK(always_right);
  CHECK(stamp >= stamp_scale::range);
}

TEST_CASE("a dump shows the task-local values that ask for it, and no others") {
  const task_local<std::string> request(shown_as("request"));
  const task_local<int> attempt(shown_as("attempt"));
  const task_local<std::vector<int>> cart(shown_as("cart"), [](const auto& all) { return std::to_string(all.size()); });
  const task_local<std::string> secret;
  on_each_size([&](runtime& rt) {
    rt.spawn(request.with("outer", secret.with("hush", timeout(1h, request.with("\"\n\xc2\x9b", sleep(1h))))));
    rt.spawn(cart.with({4, 5}, attempt.with(3, when_all(sleep(1h), sleep(1h)))));
    dump_comes_to_have(rt, R"(1 task request="\"\x0a\x9b" spawned at )");
    dump_comes_to_have(rt, R"(2 tasks attempt="3" cart="2" spawned at )");
    CHECK(rt.dump().find("hush") == std::string::npos);
  });
}

TEST_CASE("a child with no known spawn site has its parent's") {
  on_runtime({.procs = 1}, [](runtime& rt) {
    const auto ten = [](auto each) { return when_all(each, each, each, each, each, each, each, each, each, each); };
    const int site = __LINE__ + 1;
    rt.spawn(ten([] { return sleep(1h); }));
    dump_comes_to_have(rt, "10 tasks in all\n10 tasks spawned at " + here(site) + ": waiting (timer)");
  });
}

TEST_CASE("a dump has every child of a crowded scope") {
  on_each_size([](runtime& rt) {
    const channel<int> inbox(0);
    rt.spawn(scope([inbox](task_group& group) {
      for (int i = 0; i < 300; ++i) group.spawn(innermost(inbox));
    }));
    dump_comes_to_have(rt, "\n300 tasks spawned at ");
  });
}

TEST_CASE("a dump tells what each task does, children included") {
  on_runtime({.procs = 3}, [](runtime& rt) {
    std::atomic<bool> done = false;
    mutex lock;
    const auto held = lock.try_lock();
    auto all = rt.spawn([&] {
      return scope(4, [&](task_group& group) {
        group.spawn([&] { done.wait(false); });
        group.spawn(blocking([&] { done.wait(false); }));
        group.spawn(lock.lock());
        group.spawn(when_all(sleep(1h), sleep(1h)));
        group.spawn([] {});
      });
    });
    for (const char* state : {"running\n", "in a blocking call\n", "waiting (lock) for ", "waiting (timer) for ",
                              "waiting (children) for ", "held back by its scope's limit\n"})
      dump_comes_to_have(rt, std::string(": ") + state);
    all.cancel();
    dump_comes_to_have(rt, ": running, cancelled\n");
    done = true;
    done.notify_all();
    rt.wait_idle();
    CHECK(rt.dump() == "0 tasks in all\n");
  });
}

TEST_CASE("a task can dump its own runtime, and a thread cannot") {
  on_each_size([]() -> task<> {
    this_task::set_name("curious");
    expect_contains(this_runtime::dump(), "1 task \"curious\"");
    expect_eq(this_runtime::stats().active_tasks, 1);
    co_return;
  });
  CHECK(ending_of_call(this_runtime::dump).misuse);
}

task<long> relay(channel<int> from, channel<int> to, int rounds) {
  long sum = 0;
  for (int i = 0; i < rounds; ++i) {
    const auto [sent, got] = co_await when_all(to.send(i), timeout(1h, from.recv()));
    sum += *got;
    auto waiter = spawn(timeout(1h, innermost(channel<int>(0))));
    co_await yield();
    waiter.cancel();
    static_cast<void>(co_await as_result(waiter));
  }
  co_return sum;
}

TEST_CASE("dumps beside busy tasks lose no wake-up and no cancellation") {
  on_each_size([](runtime& rt) {
    constexpr int rounds = scaled(3000);
    const channel<int> there(0);
    const channel<int> back(0);
    auto first = rt.spawn(relay(there, back, rounds));
    auto second = rt.spawn(relay(back, there, rounds));
    while (!first.done()) expect_contains(rt.dump(), " in all\n");
    CHECK(first.get() + second.get() == long{rounds} * (rounds - 1));
  });
}

TEST_CASE("the dump signal logs the tasks, and its handler goes with the runtime") {
  const bool by_option = GENERATE(true, false);
  const scoped_variable variable("PLAIT_DUMP_SIGNAL", by_option ? nullptr : " SigUsr1");
  const log_capture log;
  on_runtime({.dump_signal = by_option ? SIGUSR1 : 0}, [&](runtime& rt) {
    rt.spawn(sleep(1h));
    dump_comes_to_have(rt, "timer");
    CHECK(std::raise(SIGUSR1) == 0);
    CHECK(eventually([&] { return log.count("waiting (timer)") == 1; }));
  });
  CHECK(log.count("[warning] task dump: 1 task in all") == 1);
  CHECK(std::signal(SIGUSR1, SIG_DFL) == SIG_DFL);
}

TEST_CASE("a bad setting for a report is refused by name") {
  const auto [name, value] = GENERATE(table<const char*, const char*>({{"PLAIT_STALL", "soon"},
                                                                       {"PLAIT_SCHEDTRACE", "-1"},
                                                                       {"PLAIT_SCHEDTRACE", "nan"},
                                                                       {"PLAIT_TRACE_WINDOW", "5 days"},
                                                                       {"PLAIT_DUMP_SIGNAL", "KILL"}}));
  const scoped_variable variable(name, value);
  expect_contains(ending_of_call([] { const runtime rt; }).what, std::string(name) + '=' + value);
  report_expectations();
}

TEST_CASE("a task that computes or blocks past the threshold is named once") {
  const bool computes = GENERATE(true, false);
  const log_capture log;
  on_runtime({.procs = 2, .stall_threshold = 10ms}, [&](runtime& rt) {
    const auto stall = [&]() -> task<> {
      this_task::set_name("parser");
      co_await yield();  // On a busy machine, the run so far may have been reported, while it had no name.
      while (log.count("parser") == 0) {
        if (!computes) std::this_thread::sleep_for(1ms);
      }
      std::this_thread::sleep_for(30ms);
    };
    const int site = __LINE__ + 1;
    rt.block_on([&] { return timeout(1h, stall); });
    expect_contains(log.text(), "[warning] stall: task \"parser\" spawned at " + here(site) + " has held thread");
  });
  CHECK(log.count("parser") == 1);
}

TEST_CASE("stall reports come at most once a second") {
  const log_capture log;
  const auto start = steady_clock::now();
  on_runtime({.stall_threshold = 2ms}, [&](runtime& rt) {
    for (int i = 0; i < 10 || log.count() == 0; ++i) rt.block_on([] { std::this_thread::sleep_for(10ms); });
  });
  CHECK(std::cmp_less_equal(log.count("stall"), 1 + (steady_clock::now() - start) / 1s));
}

TEST_CASE("marked calls, waits and loops with check points are no stalls") {
  on_runtime({.procs = 3, .stall_threshold = 400ms}, []() -> task<> {
    const auto loop = []() -> task<> {
      for (const auto end = steady_clock::now() + 700ms; steady_clock::now() < end;) co_await checkpoint();
    };
    co_await when_all(blocking([] { std::this_thread::sleep_for(700ms); }), sleep(700ms), loop);
  });
}

TEST_CASE("statistics count tasks, waits, hand-offs and preemptions") {
  const event never;
  on_runtime({.procs = 1}, [&](runtime& rt) {
    for (int i = 0; i < 5; ++i) rt.spawn(never.wait());
    rt.spawn([] { return scope([](task_group& group) { group.spawn(sleep(1h)); }); });
    CHECK(eventually([&] { return waiting(rt, wait_reason::timer) == 1 && rt.stats().active_tasks == 0; }));
    CHECK(waiting(rt, wait_reason::event) == 5);

    rt.block_on(blocking([&] { eventually([&] { return rt.stats().handoffs != 0; }); }));
    rt.block_on([&] {
      std::atomic<bool> ran = false;
      auto other = spawn([&] { ran = true; });
      while (!ran) {
      }
    });
    CHECK(eventually([&] { return rt.stats().tasks_finished == 3; }));
    const runtime_stats stats = rt.stats();
    CHECK(stats.tasks_spawned == 9);
    CHECK(stats.handoffs >= 1);
    CHECK(stats.handoffs + stats.preemptions >= 2);
    CHECK(stats.procs == 1);
    CHECK(stats.threads >= 2);
    expect_contains(to_prometheus(stats), "\nplait_waiting_tasks{reason=\"event\"} 5\n");
  });
}

TEST_CASE("the histogram has a long wait in its bucket, and estimates the number of short ones") {
  on_runtime({.procs = 1, .preemption = false}, [](runtime& rt) {
    rt.block_on([] {
      spawn([] {});
      std::this_thread::sleep_for(35ms);
    });
    rt.wait_idle();
    const wait_histogram slow = rt.stats().scheduler_wait;
    const auto above = std::ranges::upper_bound(wait_histogram::bounds, 3e-2) - wait_histogram::bounds.begin();
    CHECK(std::reduce(slow.counts.begin() + above, slow.counts.end()) >= 1);
    CHECK(slow.total_seconds >= 0.035);

    constexpr std::uint64_t yields = 100'000;
    rt.block_on([]() -> task<> {
      for (std::uint64_t i = 0; i < yields; ++i) co_await yield();
    });
    const wait_histogram all = rt.stats().scheduler_wait;
    const std::uint64_t estimate = std::reduce(all.counts.begin(), all.counts.end());
    CHECK(estimate > yields * 8 / 10);
    CHECK(estimate < yields + 10);
  });
}

}  // namespace
}  // namespace plait::test
