// Bounded waits, what a shutdown finishes, refuses and abandons, and what it says when it is held up.
#include <plait/io.hpp>
#include <plait/runtime/lowlevel/spawner.hpp>

#include "embedding/gate.hpp"

namespace plait::test {
namespace {

constexpr auto long_enough = 40s;

void expect_shut_down(const ending& end, call_site site = call_site::current()) {
  expect(end.code == std::errc::operation_canceled, site);
  expect_contains(end.what, "the runtime has been shut down", site);
}

task<> hold(std::shared_ptr<int> /*token*/) { co_return; }

TEST_CASE("wait_idle_for tells whether the tasks have ended, and cancels none") {
  on_runtime({.procs = 1}, [](runtime& rt) {
    CHECK(rt.wait_idle_for(0s));
    event go;
    auto waiter = rt.spawn(go.wait());
    CHECK(!rt.wait_idle_for(2ms));
    CHECK(!rt.wait_idle_for(-1s));
    rt.block_on([&] { expect(ending_of_call([&] { return rt.wait_idle_for(1s); }).misuse); });
    go.set();
    CHECK(rt.wait_idle_for(std::chrono::hours::max()));
    CHECK_NOTHROW(waiter.get());
  });
}

TEST_CASE("shutdown cancels and waits, and afterwards refuses work and keeps nothing of it") {
  leaving_no_thread([] {
    counter ended{0};
    runtime rt({.procs = 2});
    rt.block_on([&] { expect(ending_of_call([&] { return rt.shutdown(1s); }).misuse); });
    rt.spawn(wait_until_cancelled(ended));
    rt.spawn(finally(sleep_for_ever(), [&] { rt.spawn([&] { ++ended; }); }));
    CHECK(rt.shutdown(long_enough));
    CHECK(ended == 2);
    CHECK(rt.shutdown(0s));

    const auto token = std::make_shared<int>();
    const lowlevel::spawner library(rt);
    expect_shut_down(ending_of_call([&] { rt.spawn([token] {}); }));
    expect_shut_down(ending_of_call([&] { library.spawn([token] {}); }));
    expect_shut_down(ending_of_call([&] { library.spawn(hold(token)); }));
    expect_shut_down(ending_of_call([&] { rt.set_procs(1); }));
    CHECK(token.use_count() == 1);
    CHECK(rt.stats().tasks_spawned == rt.stats().tasks_finished);
  });
}

TEST_CASE("a spawn that races with shutdown either runs or throws") {
  checked([] {
    for (race_rounds rounds(300, 300ms); rounds.next();) {
      counter accepted{0};
      counter ran{0};
      runtime rt({.procs = 2});
      std::jthread submitter([&, library = lowlevel::spawner(rt)] {
        expect_shut_down(ending_of_call([&] {
          for (;; ++accepted) library.spawn([&] { ++ran; }).get();
        }));
      });
      spin_for(rounds.gap(300us));
      expect(rt.shutdown(long_enough));
      submitter.join();
      expect_eq(ran.load(), accepted.load());
    }
  });
}

TEST_CASE("a shutdown that runs out names and abandons what has started, and drops the rest") {
  const log_capture log;
  leaving_no_thread([&] {
    const gate stuck;
    join_handle<int> started;
    std::array<join_handle<>, 2> queued;
    {
      runtime rt({.procs = 1, .max_threads = 1});
      started = rt.spawn([stuck]() -> task<int> {
        this_task::set_name("stubborn");
        stuck.pass();
        expect_shut_down(ending_of_call([] { spawn([] {}); }));
        co_return co_await shield(give_later(7));
      });
      stuck.await_arrival();
      queued = {rt.spawn([] { fail("a dropped job ran"); }), rt.spawn(throw_text("a dropped task ran"))};
      CHECK(!rt.shutdown(1ms));
      CHECK(!rt.shutdown(1ms));
    }
    CHECK(log.count("abandons") == 1);
    CHECK(log.count("stubborn") == 1);
    stuck.open();
    CHECK(started.get() == 7);
    for (auto& job : queued) CHECK(ending_of_call([&] { job.get(); }).code == std::errc::operation_canceled);
  });
}

TEST_CASE("a shutdown that runs out drops a pool's queue, and the pool does not wait for its running job") {
  const log_capture log;
  leaving_no_thread([&] {
    const gate stuck;
    join_handle<> running;
    {
      runtime rt({.procs = 1});
      thread_pool pool(rt, {.concurrency = 1});
      running = pool.submit([stuck] { stuck.pass(); });
      const auto queued = pool.submit([] { fail("a dropped job ran"); });
      stuck.await_arrival();
      CHECK(!rt.shutdown(1ms));
      CHECK(queued.dropped());
      CHECK(ending_of_call([&] { pool.submit([] {}); }).code == std::errc::operation_canceled);
    }
    stuck.open();
    CHECK_NOTHROW(running.get());
  });
}

TEST_CASE("a connection that an abandoned task closes still delivers all that was written") {
  const log_capture log;
  leaving_no_thread([&] {
    const gate stuck;
    tcp_listener listener = tcp_listener::bind("127.0.0.1:0");
    tcp_stream client = run(tcp_stream::connect(listener.local_address()));
    tcp_stream server = run(listener.accept());
    run(client.write_all("unread"));
    run(server.readable());
    const std::string block(65536, 'x');
    std::size_t written = 0;
    while (const std::size_t more = server.try_write(block).value_or(0)) written += more;

    runtime rt({.procs = 1});
    auto closer = rt.spawn([&] { stuck.pass(), server.close(); });
    stuck.await_arrival();
    CHECK(!rt.shutdown(0s));
    stuck.open();
    closer.get();
    std::string received(written, '\0');
    run(client.read_exact(received));
    client.close();
    CHECK(rt.shutdown(long_enough));
  });
}

task<> survive_everything(const flag& stop) {
  this_task::set_name("survivor");
  while (!stop) {
    static_cast<void>(co_await ending_of(sleep_for_ever()));
    std::this_thread::sleep_for(1ms);
  }
}

void resubmit(const flag* stop) {
  std::this_thread::sleep_for(50ms);
  if (!*stop) spawn(resubmit, stop);
}

task<> drain_with_idle_client(const gate& idle) {
  tcp_listener listener = tcp_listener::bind("127.0.0.1:0");
  const tcp_stream client = co_await tcp_stream::connect(listener.local_address());
  co_await serve(listener, [&](const tcp_stream& /*connection*/) {
    this_task::set_name("idle client");
    listener.close();
    idle.pass();
  });
}

TEST_CASE("a shutdown that is held up says by what") {
  const log_capture log;
  leaving_no_thread([&] {
    flag stop{false};
    const gate stuck;
    const auto block = [&] { this_task::set_name("reader"), stuck.pass(); };
    const options slow_hook{.procs = 1, .on_thread_stop = [stuck] { stuck.pass(); }};
    // Each takes seconds, so they run side by side.
    const std::array holdups{
        std::jthread([&] { run([&] { spawn(survive_everything(stop)); }); }),
        std::jthread([&] { runtime().spawn(resubmit, &stop); }),
        std::jthread([&] { runtime().spawn(block); }),
        std::jthread([&] { thread_pool(1).submit([&] { this_task::set_name("pool job"), stuck.pass(); }); }),
        std::jthread([&] { run(drain_with_idle_client(stuck)); }),
        std::jthread([&] { const runtime rt(slow_hook); }),
        std::jthread([&] { expect(!runtime(slow_hook).shutdown(0s)); }),
    };
    for (const char* part : {"survivor", "reader", "pool job", "idle client", "serve is still draining",
                             "still waiting for a worker that is in a thread hook", "abandons a worker"}) {
      INFO(part);
      CHECK(eventually([&] { return log.count(part) != 0; }));
    }
    CHECK(eventually([&] { return log.count("still waiting for tasks") == 3; }));
    stop = true;
    stuck.open();
  });
}

/// A loop that goes on only once its runtime has begun to stop.
struct late_loop {
  static constexpr int size = 1000;

  task<> run(const std::function<void()>& first = [] {}) {
    return parallel_for(0, size, [this, first](int i) {
      expect(eventually([] { return this_task::is_cancelled(); }));
      if (i == 0) first();
      ++items;
    });
  }

  counter items{0};
};

TEST_CASE("a runtime's destructor finishes loops of plain calls") {
  for (const int procs : {1, 4}) {
    std::array<late_loop, 4> loops;
    counter sum{0};
    strand serial;
    on_runtime({.procs = procs}, [&](runtime& rt) {
      rt.spawn(loops[0].run());
      rt.spawn(in_background(serial.run(loops[1].run())));
      rt.spawn([&] {
        rt.block_on(loops[2].run());
        rt.block_on(parallel_for(0, 0, [](int /*i*/) {}));
        sum = rt.block_on(parallel_reduce(0, 100, 0, [](int i) { return i; }));
      });
      rt.spawn([&]() -> task<> {
        for (;;) co_await loops[3].run();
      });
    });
    for (const late_loop& loop : loops) CHECK(loop.items == late_loop::size);
    CHECK(sum == 4950);
  }
}

TEST_CASE("every other cancellation, and a failure, still skips the rest of a loop") {
  std::array<late_loop, 6> loops;
  join_handle<> cancelled_late;
  join_handle<> failing;
  checked([&] {
    run({.procs = 1}, [&] { spawn(loops[0].run()); });
    runtime bounded({.procs = 1});
    bounded.spawn(loops[1].run());
    CHECK(bounded.shutdown(long_enough));
    runtime({.procs = 1}).spawn(loops[2].run()).cancel();
    runtime({.procs = 1}).spawn(timeout(1h, loops[3].run()));
    runtime rt({.procs = 1});
    cancelled_late = rt.spawn(loops[4].run([&] { cancelled_late.cancel(); }));
    failing = rt.spawn(loops[5].run([] { throw std::runtime_error("first"); }));
  });
  for (const late_loop& loop : loops) CHECK(loop.items < late_loop::size);
  CHECK(ending_of_call([&] { failing.get(); }).what == "first");
}

TEST_CASE("a job from the last hook of a thread is refused, and no hook runs for more threads than max_threads") {
  counter started{0};
  counter refused{0};
  checked([&] {
    runtime* self = nullptr;
    const auto submit = [&] {
      expect_shut_down(ending_of_call([&] { self->spawn([] {}); }));
      ++refused;
    };
    runtime rt({.procs = 3, .max_threads = 4, .on_thread_start = [&] { ++started; }, .on_thread_stop = submit});
    self = &rt;
    CHECK(eventually([&] { return rt.stats().idle_threads == 4; }));
  });
  CHECK(started == 4);
  CHECK(refused == 4);
}

TEST_CASE("blocking_detached returns a result or throws, and is not called once cancelled") {
  leaving_no_thread([] {
    run([]() -> task<> {
      auto owned = [value = std::make_unique<int>(3)]() mutable { return std::move(value); };
      const std::unique_ptr<int> result = co_await blocking_detached(std::move(owned));
      expect_eq(*result, 3);
      const ending end = co_await ending_of(blocking_detached([] { throw std::runtime_error("no rows"); }));
      expect_eq(end.what, "no rows");
      co_await in_cancelled_task([]() -> task<> {
        const ending skipped = co_await ending_of(blocking_detached([] { fail("it was called"); }));
        expect(skipped.cancelled);
      });
    });
  });
}

TEST_CASE("an abandoned blocking_detached outlives its runtime, and its exception is logged") {
  const log_capture log;
  leaving_no_thread([&] {
    const gate stuck;
    const auto late_failure = [stuck] {
      stuck.pass();
      throw std::runtime_error("too late");
    };
    run([&] {
      auto call = spawn(blocking_detached(late_failure));
      spawn(blocking_detached([stuck] { return stuck.pass(), std::string(100, 'x'); }));
      stuck.await_arrival(2);
      expect(ending_of_call([&] { spawn(timeout(1ms, std::move(call))).get(); }).code == std::errc::timed_out);
    });
    CHECK(log.count() == 0);
    stuck.open();
  });
  CHECK(log.count("too late") == 1);
}

}  // namespace
}  // namespace plait::test
