#include <unistd.h>

#include <csignal>
#include <fstream>
#include <latch>
#include <plait/io/pipe.hpp>
#include <plait/runtime/std_future.hpp>
#include <plait/sync.hpp>
#include <plait/testing.hpp>
#include <thread>

#include "faults/armed.hpp"

namespace plait::faults {
namespace {

task<int> doubled(int number) {
  co_await yield();
  co_return 2 * number;
}

task<> for_ever() { co_await sleep(std::chrono::hours::max()); }

void start_up() {
  arm();
  const auto body = []() -> task<int> {
    const pipe_ends first_descriptors = make_pipe();
    co_return co_await spawn(doubled(1));
  };
  require(run({.stall_threshold = 1h, .dump_signal = SIGUSR1}, body) == 2);
}

/// Jobs are queued until there is no memory for another, and all of those run.
void fill_memory() {
  int accepted = 0;
  int ran = 0;
  std::latch all_queued(1);
  {
    runtime pool({.procs = 1, .preemption = false});
    pool.spawn([&] { all_queued.wait(); });
    arm();
    try {
      for (; accepted < 3000; ++accepted)
        pool.spawn([&ran, ballast = std::array<char, 400>()] { ran += 1 + ballast[0]; });
      for (; accepted < 20'000; ++accepted) pool.spawn([&ran] { ++ran; });
    } catch (const std::bad_alloc&) {
      require(accepted > 1000);
    }
    all_queued.count_down();
  }
  require(ran == accepted);
}

task<> combinators() {
  require(co_await spawn(doubled, 1) == 2);
  require(co_await when_all(doubled(1), doubled(2)) == std::tuple(2, 4));
  require(std::get<1>(co_await race(for_ever(), doubled(3))) == 6);
  require(std::get<1>(co_await race(sleep(1h), doubled(3))) == 6);
  require(co_await timeout(1h, shield(doubled(4))) == 8);
  require((co_await as_result(timeout(0s, for_ever()))).error() == std::errc::timed_out);
  require(co_await parallel_reduce(0, 4, 0, [](int number) { return number; }) == 6);

  std::atomic<int> started = 0;
  std::atomic<int> ended = 0;
  const auto check_ended = on_exit([&] { require(started == ended); });
  co_await scope(1, [&](task_group& group) {
    for (int child = 0; child < 2; ++child) {
      group.spawn([&] { ++ended; });
      ++started;
    }
  });
  const auto count = [](std::atomic<int>& counter) -> task<> { co_return void(++counter); };
  co_await finally(count(started), count(ended));
}

task<> task_context() {
  static const task_local<std::string> request;
  this_task::set_name("a name that is too long to lie in place");
  require(this_task::stop_token().stop_possible());
  require(co_await request.with("seven", [] { return request.value_or(""); }) == "seven");
  require(co_await strand().run(in_background(doubled(1))) == 2);
  const std::stop_source never_used;
  require(co_await cancel_on(never_used.get_token(), doubled(2)) == 4);
  auto numbers = []() -> generator<int> { co_yield co_await doubled(3); }();
  require(co_await numbers.next() == 6);
}

void futures() {
  runtime pool({.procs = 1});
  arm();
  require(spawn_future(pool, doubled(1)).get() == 2);
  promise<std::string> promised;
  future<std::string> answer = promised.get_future();
  pool.spawn([promised] { promised.set_value("an answer that is too long to lie in place"); });
  require(pool.block_on([&]() -> task<std::size_t> { co_return (co_await answer).size(); }) == 42);
}

/// Every job that was accepted runs, whatever fails afterwards.
void pools() {
  runtime shared({.procs = 1});
  std::atomic<int> accepted = 0;
  std::atomic<int> ran = 0;
  const auto check_ran = on_exit([&] { require(ran == accepted); });
  arm();
  thread_pool pool(shared, {.concurrency = 1, .queue_limit = 2});
  pool.pause();
  pool.submit(priority{1}, [&] { ++ran; });
  ++accepted;
  require(pool.try_submit(priority{-1}, [&] { ++ran; }).has_value());
  ++accepted;
  pool.resize(2);
  pool.resume();
  require(shared.block_on(pool.run(doubled, 1)) == 2);
  std::atomic<int> sum = 0;
  pool.parallel_for(0, 4, [&](int number) { sum += number; });
  require(sum == 6);
}

/// A value whose send fails stays with the sender, so each arrives once, and in order.
task<> channels() {
  using page = std::array<int, 1024>;  // few fit a block of the buffer
  constexpr int count = 12;
  for (const quantity capacity : {quantity(0), quantity(2), quantity(6), quantity(unbounded)}) {
    const channel<page> pages(capacity);
    const auto send = [&]() -> task<> {
      for (int number = 0, failures = 0; number < count;) {
        try {
          co_await pages.send(page{number});
          ++number;
        } catch (const std::bad_alloc&) {
          if (++failures > 1) throw;
        }
      }
    };
    const auto receive = [&]() -> task<> {
      for (int number = 0; number < count; ++number)
        require((*std::get<0>(co_await select(pages.recv(), sleep(1h))))[0] == number);
    };
    co_await when_all(send(), receive());
  }
  const std::array<channel<int>, 2> several{channel<int>(1), channel<int>(1)};
  co_await several[1].send(5);
  require((co_await select(several, &channel<int>::recv)).value == 5);

  broadcast<std::string> news(2);
  auto reader = news.subscribe();
  news.send("some news that is too long to lie in place");
  require((co_await reader.recv())->size() == 42);
  watch<int> latest(1);
  auto changes = latest.subscribe();
  latest.set(2);
  require(co_await changes.recv() == 2);
}

task<> locks() {
  mutex lock;
  condition_variable changed;
  barrier both(2);
  once first;
  int initialised = 0;
  const auto party = [&]() -> task<> {
    co_await first.call([&] { ++initialised; });
    co_await both.arrive_and_wait();
    mutex::guard guard = co_await lock.lock();
    const auto check_held = on_exit([&] { require(static_cast<bool>(guard)); });
    require((co_await as_result(timeout(0s, changed.wait(guard)))).error() == std::errc::timed_out);
  };
  co_await when_all(party(), party());
  require(initialised == 1 && lock.try_lock());
}

void pinned_work() {
  runtime pool({.procs = 1});
  arm();
  const auto stay = []() -> task<> {
    const pid_t thread = ::gettid();
    co_await sleep(10us);
    require(::gettid() == thread);
  };
  pool.block_on([&]() -> task<> { co_await when_all(pinned(stay()), pinned(stay())); });
  pool.set_procs(3);
  pool.set_procs(0);
  require(pool.block_on(doubled(1)) == 2);
}

/// A blocked task and a computing one each go on until a sleeper has woken. Then the runtime is idle for a while.
void hand_off() {
  runtime pool({.procs = 1});
  std::array<std::atomic<bool>, 2> woke{};
  const auto release = on_exit([&] {
    for (std::atomic<bool>& each : woke) each = true;
    pool.wait_idle();
  });
  arm();
  for (std::size_t round = 0; round < woke.size(); ++round) {
    pool.block_on([&]() -> task<> {
      spawn([&woke, round] {
        std::optional<blocking_region> region;
        if (round == 0) region.emplace();
        while (!woke[round]) {
          if (round == 0) std::this_thread::sleep_for(100us);
        }
      });
      co_await sleep(200us);
      woke[round] = true;
    });
  }
  std::this_thread::sleep_for(2ms);
}

/// A loop goes on until a sleeper has woken several times, on a runtime that knows which timers it may use.
void self_preemption() {
  runtime pool({.procs = 1});
  if (pool.stats().clock == preemption_clock::perf_event) std::ofstream(scratch("perf")) << "allowed";
  std::atomic<bool> enough = false;
  const auto release = on_exit([&] { enough = true; });
  arm();
  pool.block_on([&]() -> task<> {
    auto loop = spawn([&] {
      while (!enough) {
      }
    });
    for (int wakes = 0; wakes < 5; ++wakes) co_await sleep(500us);
    enough = true;
    co_await loop;
  });
}

/// The housekeeper's first visit, which a process needs only once.
void housekeeping() {
  arm();
  require(run({.procs = 1}, finally(doubled(1), sleep(100ms))) == 2);
}

/// More threads are blocked at once than the reserve holds, and then the extra ones end.
void retirement() {
  runtime pool({.procs = 1});
  std::latch together(8);
  for (int job = 0; job < 8; ++job) pool.spawn(blocking([&] { together.arrive_and_wait(); }));
  pool.wait_idle();
  arm();
  while (pool.stats().threads > 3) std::this_thread::sleep_for(10ms);
}

/// A shutdown ends its tasks and threads, whatever it is refused.
void bounded_shutdown() {
  runtime shared({.procs = 2});
  thread_pool pool(shared, {.concurrency = 1});
  pool.pause();
  const auto queued = pool.submit([] { require(false); });
  const auto parked = shared.spawn(for_ever());
  shared.block_on(doubled(1));
  arm();
  require(shared.shutdown(1h));
  require(parked.done() && queued.dropped());
}

/// One call returns, and one is abandoned and ends later.
task<> detached_calls() {
  require(co_await blocking_detached([] { return std::string(42, 'x'); }) == std::string(42, 'x'));
  const auto abandoned = std::make_shared<std::latch>(1);
  const auto release = on_exit([&] { abandoned->count_down(); });
  const auto called = std::make_shared<event>();
  const auto call = [abandoned, called] {
    called->set();
    abandoned->wait();
  };
  require((co_await race(blocking_detached(call), called->wait())).index() == 1);
}

void simulated() {
  arm();
  testing::simulate({.seed = 1}, []() -> task<> {
    const steady_clock::time_point began = steady_clock::now();
    std::chrono::hours last{};
    const auto sleeper = [&](std::chrono::hours span) -> task<> {
      for (int turn = 0; turn < 30; ++turn) co_await yield();  // enough for the queue to grow
      co_await select(sleep_until(began + span), sleep(100h));
      require(std::exchange(last, span) <= span && steady_clock::now() == began + span);
    };
    co_await when_all(sleeper(2h), sleeper(1h), sleeper(2h));
  });
}

void traces() {
  const std::string path = scratch("trace");
  runtime pool({.procs = 1});
  const auto stop = on_exit([] {
    try {
      stop_trace();
    } catch (const std::exception&) {
      require(std::uncaught_exceptions() > 0);  // only a second failure
    }
  });
  const auto parked = pool.spawn(for_ever());
  arm();
  start_trace(path, {.memory = 256 << 10});
  pool.block_on(doubled(1));
  require(stop_trace().events > 0);
  start_flight_recorder(1h, {.memory = 256 << 10});
  pool.block_on(doubled(1));
  require(save_flight_recording(path).events > 0);
  stop_trace();
}

task<> reports() {
  require((co_await timeout(1h, this_runtime::dump)).starts_with("1 task in all"));
  require(to_prometheus(this_runtime::stats()).ends_with("\n"));
}

/// Each look takes a quarter of a second, so only the reading of /proc is failed.
void deadlock() {
  event never_set;
  arm();
  try {
    run({.procs = 1}, never_set.wait());
    require(false);
  } catch (const std::system_error& error) {
    require(error.code() == std::errc::resource_deadlock_would_occur);
  }
}

constexpr std::array runtime_list{
    scenario{.name = "start", .run = start_up, .cold = true, .with_background = true},
    scenario{.name = "full", .run = fill_memory, .only = "mmap,", .cold = true},
    scenario{"combinators", armed<combinators>},
    scenario{"context", armed<task_context>},
    scenario{"futures", futures},
    scenario{"pools", pools},
    scenario{"channels", armed<channels, 1>},
    scenario{"locks", armed<locks>},
    scenario{.name = "pinned", .run = pinned_work, .with_background = true},
    scenario{.name = "hand-off", .run = hand_off, .waits_out = "pthread_create,operator new,", .with_background = true},
    scenario{.name = "self-preemption",
             .run = self_preemption,
             .only = "perf_event_open,fcntl on a timer,ioctl on a timer,sched_getaffinity,sched_setaffinity,open,read,",
             .with_background = true},
    scenario{.name = "housekeeping",
             .run = housekeeping,
             .only = "perf_event_open,fcntl to grow the table,",
             .cold = true,
             .with_background = true},
    scenario{.name = "retirement", .run = retirement, .only = "pthread_tryjoin_np,", .with_background = true},
    scenario{.name = "shutdown", .run = bounded_shutdown, .with_background = true},
    scenario{"detached", armed<detached_calls>},
    scenario{"simulation", simulated},
    scenario{.name = "deadlock", .run = deadlock, .waits_out = "fopen,", .only = "fopen,"},
    scenario{"traces", traces},
    scenario{"reports", armed<reports>},
};

}  // namespace

std::span<const scenario> runtime_scenarios() { return runtime_list; }

}  // namespace plait::faults
