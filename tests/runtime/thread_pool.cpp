// A thread_pool's bound, order, queue and controls.
#include <barrier>
#include <latch>
#include <numeric>
#include <plait/testing.hpp>
#include <vector>

#include "common.hpp"

namespace plait::test {
namespace {

/// Fills one slot of a pool until it is opened or destroyed.
class gate {
 public:
  explicit gate(thread_pool& pool) {
    job_ = pool.submit([this] {
      entered_.count_down();
      opened_.wait();
    });
    entered_.wait();
  }
  gate(const gate&) = delete;
  gate& operator=(const gate&) = delete;
  ~gate() { open(); }

  void open() {
    if (job_.done()) return;
    opened_.count_down();
    job_.wait_for(std::chrono::hours::max());
  }

 private:
  std::latch entered_{1};
  std::latch opened_{1};
  join_handle<> job_;
};

/// Fails if two hold one slot, or a slot is out of range.
class slot_check {
 public:
  explicit slot_check(std::size_t slots) : used_(slots) {}
  std::size_t enter() {
    const std::size_t slot = thread_pool::slot();
    expect(!used_.at(slot).exchange(true));
    return slot;
  }
  void leave(std::size_t slot) {
    expect_eq(thread_pool::slot(), slot);
    used_.at(slot) = false;
  }

 private:
  std::vector<flag> used_;
};

void nothing() {}

int fibonacci(thread_pool& pool, int n) {
  if (n < 2) return n;
  auto first = pool.submit(fibonacci, std::ref(pool), n - 1);
  auto second = pool.submit(fibonacci, std::ref(pool), n - 2);
  return first.get() + second.get();
}

int nest_jobs(thread_pool& pool, int left) {
  std::array<volatile char, 8192> padding{};
  return left == 0 ? 0 : pool.submit(nest_jobs, std::ref(pool), left - 1).get() + 1 + padding.back();
}

TEST_CASE("thread_pool: a job's result, exception and move-only values reach its handle") {
  checked([] {
    thread_pool pool(2);
    expect_eq(*pool.submit([](std::unique_ptr<int> p) { return p; }, std::make_unique<int>(3)).get(), 3);
    expect_eq(pool.submit(give_later, 4).get(), 4);
    expect_eq(pool.submit(priority{1}, give(5)).get(), 5);
    expect_eq(ending_of_call([&] { pool.submit([] { throw std::runtime_error("bad"); }).get(); }).what, "bad");
    expect_eq(ending_of_call([&] { pool.submit(throw_text("worse")).get(); }).what, "worse");

    const log_capture log;
    pool.pause();
    pool.submit([] { throw std::runtime_error("unheard"); });
    pool.resume();
    pool.wait();
    expect_eq(log.count("unheard"), 1);
  });
}

TEST_CASE("thread_pool: jobs that compute, block or await keep their slots") {
  on_each_size([](runtime& rt) {
    thread_pool pool(rt, {.concurrency = 3});
    slot_check slots(3);
    const auto ticker = rt.spawn(tick_for_ever());
    const auto plain = [&](void (*work)()) {
      const std::size_t slot = slots.enter();
      work();
      slots.leave(slot);
    };
    for (int i = 0; i < 8; ++i) {
      pool.submit(plain, [] { compute_for(1ms); });
      pool.submit(plain, [] { std::this_thread::sleep_for(2ms); });
      pool.submit([&]() -> task<> {
        const std::size_t slot = slots.enter();
        co_await sleep(1ms);
        co_await timeout(1h, [&] { slots.leave(slot); });
      });
    }
    pool.wait();
    expect_eq(pool.running() + pool.queued(), 0);
    ticker.cancel();
  });
}

TEST_CASE("thread_pool: as many jobs as its concurrency meet, on fewer processors") {
  on_runtime({.procs = GENERATE(1, 2)}, [](runtime& rt) {
    constexpr int size = 6;
    thread_pool pool(rt, {.concurrency = size});
    std::barrier all(size);
    for (int i = 0; i < 3 * size; ++i) pool.submit([&] { all.arrive_and_wait(); });
    pool.parallel_for(0, size, [&](int /*i*/) { all.arrive_and_wait(); });

    counter arrived = 0;
    pool.parallel_for(0, size, [&](int /*i*/) {
      for (++arrived; arrived < size;) {
      }
    });
  });
}

TEST_CASE("thread_pool: a full pool stalls neither another pool nor a task") {
  on_runtime({.procs = 1}, [](runtime& rt) {
    flag stop = false;
    thread_pool busy(rt, {.concurrency = 2});
    thread_pool other(rt, {.concurrency = 1});
    for (int i = 0; i < 50; ++i) busy.submit([&] { spin_until(stop); });
    expect_eq(other.submit([] { return 1; }).get(), 1);
    expect_eq(rt.block_on(give_later(2)), 2);
    stop = true;
  });
}

TEST_CASE("thread_pool: a pool of 1 is a serial queue for each submitter") {
  on_each_size([](runtime& rt) {
    std::array<int, 3> done{};
    const int jobs = scaled(3000);
    {
      thread_pool pool(rt, {.concurrency = 1, .queue_limit = rt.procs() == 2 ? 5 : 0});
      std::array<std::jthread, 3> submitters;
      for (std::size_t who = 0; who < done.size(); ++who) {
        submitters.at(who) = std::jthread([&, who] {
          for (int i = 0; i < jobs; ++i) pool.submit([&, who, i] { expect_eq(done.at(who)++, i); });
        });
      }
    }
    expect_eq(std::reduce(done.begin(), done.end()), 3 * jobs);
  });
}

TEST_CASE("thread_pool: higher priorities start first, and each in order") {
  checked([] {
    thread_pool pool(1);
    std::string order;
    const auto note = [&](char name) { order += name; };
    gate closed(pool);
    pool.submit(priority{-1}, note, 'g');
    pool.submit(note, 'd');
    pool.submit(priority{2}, note, 'b');
    pool.submit(note, 'e');
    pool.submit(priority{7}, [&] {
      note('a');
      pool.submit(note, 'f');
    });
    pool.try_submit(priority{2}, note, 'c').value();
    closed.open();
    pool.wait();
    expect_eq(order, "abcdefg");
  });
}

TEST_CASE("thread_pool: a full queue refuses try_submit, and holds submit and run back") {
  on_each_size([](runtime& rt) {
    thread_pool pool(rt, {.concurrency = 1, .queue_limit = 2});
    gate closed(pool);
    pool.submit(nothing);
    expect(pool.try_submit(nothing).has_value());

    auto kept = std::make_unique<int>(1);
    const auto refused = pool.try_submit([](std::unique_ptr<int> /*taken*/) {}, std::move(kept));
    expect(refused.error() == std::errc::resource_unavailable_try_again);
    expect(kept != nullptr);  // NOLINT(bugprone-use-after-move)

    auto by_thread = rt.spawn([&] { pool.submit(nothing); });
    auto by_task = rt.spawn(pool.run([] { return 7; }));
    expect(!by_thread.wait_for(2ms) && !by_task.done());
    expect_eq(pool.queued(), 2);
    closed.open();
    by_thread.get();
    expect_eq(by_task.get(), 7);

    pool.submit([&] {
          for (int i = 0; i < 10; ++i) pool.submit(nothing);
          expect_at_most(10U, pool.queued());
        })
        .get();
  });
}

TEST_CASE("thread_pool: a cancelled run drops a job that has not started, and waits for one that has") {
  on_each_size([](runtime& rt) {
    thread_pool pool(rt, {.concurrency = 1, .queue_limit = 1});
    const auto held = std::make_shared<int>();
    const auto unwanted = [held] { fail("it ran"); };
    {
      const gate closed(pool);
      const auto timed_out = [&] {
        return rt.block_on(ending_of(timeout(1ms, pool.run(unwanted)))).code == std::errc::timed_out;
      };
      expect(timed_out());  // in the queue
      expect_eq(pool.queued(), 0);
      auto queued = pool.submit(unwanted);
      expect(timed_out());  // while it waits for room
      queued.cancel();
      expect(queued.dropped());
      expect_eq(held.use_count(), 2);
    }
    std::latch started(1);
    auto caller = rt.spawn(pool.run([&] {
      for (started.count_down(); !this_task::is_cancelled();) std::this_thread::yield();
      return 3;
    }));
    started.wait();
    caller.cancel();
    expect_eq(caller.get(), 3);
  });
}

TEST_CASE("thread_pool: pause, purge and timed waits") {
  checked([] {
    counter ran = 0;
    {
      thread_pool pool(2);
      gate closed(pool);
      pool.pause();
      auto first = pool.submit([&] { ++ran; });
      auto second = pool.submit(priority{3}, give(1));
      expect(!pool.wait_for(1ms) && !first.wait_for(1ms) && !first.wait_for(0s));
      expect(pool.paused() && pool.running() == 1 && pool.queued() == 2);
      closed.open();
      pool.wait();
      expect(!pool.wait_for(0s));

      expect_eq(pool.purge(), 2);
      expect(first.dropped() && second.dropped() && pool.wait_for(0s));
      const ending end = ending_of_call([&] { first.get(); });
      expect(end.code == std::errc::operation_canceled);
      expect_contains(end.what, "dropped");

      auto third = pool.submit([&] { return ++ran; });
      pool.resume();
      expect(third.wait_for(1h) && !third.dropped() && pool.wait_for(1h));
      expect_eq(third.get(), 1);

      pool.pause();
      pool.submit([&] { pool.submit([&] { ++ran; }); });
    }
    expect_eq(ran.load(), 2);
  });
}

TEST_CASE("thread_pool: resize lets more jobs start, or fewer") {
  checked([] {
    thread_pool pool(1);
    std::barrier all(3);
    for (int i = 0; i < 3; ++i) pool.submit([&] { all.arrive_and_wait(); });
    pool.resize(3);
    pool.wait();

    gate closed(pool);
    pool.resize(1);
    auto held_back = pool.submit(thread_pool::slot);
    expect(!held_back.wait_for(2ms));
    closed.open();
    expect_eq(held_back.get(), 0);
    expect_eq(pool.concurrency(), 1);
  });
}

TEST_CASE("thread_pool: a job runs the unstarted job that it waits for in its own slot") {
  on_runtime({.procs = 2}, [size = GENERATE(1, 3)](runtime& rt) {
    thread_pool pool(rt, {.concurrency = size, .queue_limit = 2});
    expect_eq(pool.submit(fibonacci, std::ref(pool), 12).get(), 144);
    expect_eq(pool.submit(nest_jobs, std::ref(pool), 1200).get(), 1200);  // more than one stack holds
    expect_eq(pool.submit([&] { return pool.submit(give_later, 1).get(); }).get(), 1);
    expect(pool.submit([&] { return pool.submit(nothing).wait_for(1h); }).get());

    slot_check slots(size);
    const auto part = [&](int value) -> task<int> {
      const std::size_t slot = slots.enter();
      co_await sleep(200us);
      slots.leave(slot);
      co_return co_await pool.run(give, value);
    };
    auto whole = pool.submit([&]() -> task<int> {
      const auto [a, b, c] = co_await when_all(pool.run(part, 1), pool.run(part, 2), pool.submit(part, 3));
      co_return a + b + c;
    });
    expect_eq(whole.get(), 6);
  });
}

TEST_CASE("thread_pool: a slot stays taken while a job that borrowed it outlives the lender") {
  on_each_size([](runtime& rt) {
    thread_pool pool(rt, {.concurrency = 1});
    join_handle<> borrower;
    pool.submit([&] {
          borrower = pool.submit(sleep_for_ever());
          expect(!borrower.wait_for(1ms));
        })
        .get();
    auto next = pool.submit(nothing);
    expect(!next.wait_for(2ms));
    borrower.cancel();
    rt.block_on(pool.idle());
    expect(next.done() && !borrower.dropped());
  });
}

TEST_CASE("thread_pool: parallel_for visits each index once, nests, and rethrows") {
  checked([size = GENERATE(1, 4)] {
    thread_pool pool({.concurrency = size, .queue_limit = 1});
    std::vector<int> visits(1000);
    std::vector<int> by_slot(size);
    pool.parallel_for(-5, 5, [&](int row) {
      pool.parallel_for(0, 100, [&](int column) {
        ++visits.at((row + 5) * 100 + column);
        ++by_slot.at(thread_pool::slot());
      });
    });
    expect_eq(std::ranges::count(visits, 1), 1000);
    expect_eq(std::reduce(by_slot.begin(), by_slot.end()), 1000);
    pool.parallel_for(3, 3, [](int /*i*/) { fail("the range is empty"); });

    const auto fails_once = [](int i) {
      if (i == 7) throw std::runtime_error("seven");
    };
    expect_eq(ending_of_call([&] { pool.parallel_for(0, 100, fails_once); }).what, "seven");

    pool.pause();
    const std::jthread purger([&] {
      while (pool.queued() < pool.concurrency()) std::this_thread::yield();
      pool.purge();
    });
    expect(ending_of_call([&] { pool.parallel_for(0, 100, fails_once); }).code == std::errc::operation_canceled);
  });
}

TEST_CASE("thread_pool: a runtime's end finishes the queue, and later jobs are refused") {
  checked([] {
    counter ran = 0;
    std::optional<runtime> rt(std::in_place, options{.procs = 2});
    thread_pool pool(*rt, {.concurrency = 2});
    pool.pause();
    for (int i = 0; i < 10; ++i) pool.submit([&] { pool.parallel_for(0, 10, [&](int /*i*/) { ++ran; }); });
    pool.submit([&] { pool.submit([&] { ++ran; }); });
    auto sleeper = pool.submit(sleep_for_ever());
    rt.reset();
    expect_eq(ran.load(), 101);
    expect(sleeper.done());
    expect_contains(ending_of_call([&] { pool.submit(nothing); }).what, "shut down");
    expect(pool.try_submit(nothing).error() == std::errc::operation_canceled);
  });
}

TEST_CASE("thread_pool: it works while the runtime observes its tasks, and an idle one has none") {
  on_runtime({.procs = 2, .stall_threshold = 1h}, [](runtime& rt) {
    thread_pool pool(rt);
    expect_eq(pool.submit(fibonacci, std::ref(pool), 6).get() + pool.submit(give_later, 1).get(), 9);
    rt.wait_idle();
    expect_eq(rt.stats().active_tasks, 0);
  });
}

TEST_CASE("thread_pool: its jobs follow a simulation's clock") {
  checked([] {
    testing::simulated_runtime rt({.seed = 1});
    rt.block_on([]() -> task<> {
      thread_pool pool = thread_pool::on_this_runtime({.concurrency = 2});
      const auto began = steady_clock::now();
      for (int i = 0; i < 6; ++i) pool.submit([] { return sleep(1h); });
      co_await pool.idle();
      expect_eq((steady_clock::now() - began) / 1h, 3);
    });
  });
}

TEST_CASE("thread_pool: misuse gets a clear error") {
  checked([] {
    expect_refusal([] { thread_pool pool(0); }, "concurrency");
    expect_refusal([] { thread_pool pool(65537); }, "concurrency");
    expect_refusal([] { thread_pool pool({.queue_limit = -1}); }, "queue_limit");
    expect(ending_of_call(thread_pool::slot).misuse);
    expect(ending_of_call([] { thread_pool::on_this_runtime(); }).misuse);

    thread_pool pool(1);
    expect_refusal([&] { pool.resize(0); }, "concurrency");
    expect(ending_of_call([&] { pool.submit([&] { pool.wait(); }).get(); }).misuse);
    expect(!pool.in_job() && pool.submit([&] { return pool.in_job(); }).get());
  });
}

TEST_CASE("thread_pool: each job runs or is dropped exactly once, whatever races with it") {
  on_each_size([]() -> task<> {
    for (race_rounds rounds(200); rounds.next();) {
      counter ran = 0;
      std::array<std::vector<join_handle<>>, 2> handles;
      {
        thread_pool pool = thread_pool::on_this_runtime({.concurrency = 3, .queue_limit = 8});
        const auto submit_some = [&](std::vector<join_handle<>>& own) {
          for (int i = 0; i < 60; ++i) {
            const priority rank{i % 7 / 5};
            own.push_back(i % 3 != 0 ? pool.submit(rank, [&] { ++ran; }) : pool.submit(rank, [&]() -> task<> {
              ++ran;
              co_await pool.run(nothing);
            }));
            if (i % 5 == 4) own.at(i - 1).cancel();
          }
        };
        const auto meddle = [&] {
          for (int i = 0; i < 6; ++i) {
            pool.pause();
            pool.resize(1 + i % 4);
            if (i == 3) pool.purge();
            pool.resume();
          }
        };
        co_await when_all(spawn(submit_some, std::ref(handles[0])), spawn(submit_some, std::ref(handles[1])),
                          spawn(meddle));
      }
      const log_capture lost;  // of the jobs whose own job was purged
      int dropped = 0;
      for (auto& each : handles) {
        expect(std::ranges::all_of(each, &join_handle<>::done));
        dropped += static_cast<int>(std::ranges::count_if(each, &join_handle<>::dropped));
        each.clear();
      }
      expect_eq(ran + dropped, 120);
    }
  });
}

}  // namespace
}  // namespace plait::test
